"""The saved format and its upgrades. Families and models say what they store; none is listed here."""
