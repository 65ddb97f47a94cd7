"""The sections of a report. Each function words one part of the results, and gives None where it is absent."""
