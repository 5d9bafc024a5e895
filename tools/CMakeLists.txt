add_subdirectory(ck-run)
