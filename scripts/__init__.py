"""Scripts that measure and rebuild the project. They are no part of the package."""
