"""What concerns a whole process: its signals, its compile time, and what its workers inherit."""
