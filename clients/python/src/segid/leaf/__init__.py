"""The segid-leaf command, which serves the HTTP interface of Meituan's Leaf. Nothing here is public."""
