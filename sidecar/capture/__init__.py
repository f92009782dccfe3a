"""From dsh events to clean exchanges."""
