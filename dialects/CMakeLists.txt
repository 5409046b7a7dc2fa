add_subdirectory(common)
add_subdirectory(graph)
add_subdirectory(prim)
add_subdirectory(exec)
