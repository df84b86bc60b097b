"""From noisy votes to labels, agreement figures and each annotator's reliability."""
