"""The imputers that tfdbench implements itself."""
