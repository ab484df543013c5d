target_link_libraries(unit_tests PRIVATE jobshell_bench)
add_dependencies(e2e_tests jobshell-bench)
add_test_program(careless_launcher careless_launcher.c)

# Tests of the package read the tree that it was built from, and hide it.
target_compile_definitions(e2e_tests PRIVATE CHECKOUT_DIR="${PROJECT_SOURCE_DIR}")
