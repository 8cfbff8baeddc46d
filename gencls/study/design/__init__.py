"""The rows of a study, and which of them each fit learns from and is scored on."""
