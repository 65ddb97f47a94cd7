"""From an image file to the crop that a network takes."""
