"""Each module or package here has a `register(app)`, which `create_app` calls."""
