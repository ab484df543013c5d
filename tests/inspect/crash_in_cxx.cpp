// Ends by an exception that nothing catches.
#include <stdexcept>

namespace mesh {

[[gnu::noinline]] void check(int cells) {
    if (cells < 2)
        throw std::runtime_error("too few cells"); // abort
}

} // namespace mesh

int main(int argc, char** /*argv*/) { // NOLINT(bugprone-exception-escape)
    mesh::check(argc);
    return 0;
}
