"""MindRecord, the file format of MindSpore. See docs/mindrecord.md."""
