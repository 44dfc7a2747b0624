"""What every other package needs: errors, an instance's paths, days, and files of our own."""
