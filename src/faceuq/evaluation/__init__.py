"""From a pair table to typed results. All wording is in `report`."""
