"""The HTTP routes. `SecurityMiddleware` has already checked the permission that each one declares."""
