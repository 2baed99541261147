"""Who may do what, and whether the project is set up well."""
