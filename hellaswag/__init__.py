"""The science of HellaSwag Workbench, as a plain library with no Django or Celery."""
