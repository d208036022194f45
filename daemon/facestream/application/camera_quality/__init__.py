"""The quality report of a camera, which the dashboard, the API and `doctor` share."""
