"""Which known table a sheet's columns are: one of Wisconsin's, or Lobule's own of nuclei."""
