"""PyPOTS's networks, trained by tfdbench's own loop."""
