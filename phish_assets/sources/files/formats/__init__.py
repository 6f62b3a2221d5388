"""What each exporter calls its columns, and how a header is recognised."""
