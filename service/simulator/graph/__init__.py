"""GitHub's GraphQL API: a subset of its schema, really executed, with its limits and costs."""
