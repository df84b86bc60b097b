"""Models that tell true endings from generated ones. All are interchangeable."""
