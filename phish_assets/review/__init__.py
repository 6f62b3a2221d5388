"""What the analyst works with: the queue, labels, pages and exports."""
