# For tests that read inputs from here, build the examples, or hide the checkout.
target_compile_definitions(e2e_tests PRIVATE CHECKOUT_DIR="${PROJECT_SOURCE_DIR}")
