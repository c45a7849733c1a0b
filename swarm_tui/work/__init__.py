"""Work items, attempts, the trunk and its landing queue, and the one scheduler."""
