"""Links that sign a browser in to the dashboard."""

from service.context import Context


def sign_in_link(context: Context, base_url: str) -> str:
    return f"{base_url}/"
