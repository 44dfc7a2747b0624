"""Looking through memory a screen at a time: pages of files, facts, and days."""
