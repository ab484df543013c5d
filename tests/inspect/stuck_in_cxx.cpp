// Prints "ready" and sleeps in a function whose name is markup.
#include <unistd.h>

#include <cstdio>

namespace mesh {

template <class Number>
struct Grid {
    [[gnu::noinline]] bool operator<(const Grid&) const {
        std::puts("ready");
        std::fflush(stdout);
        return pause() == 0;
    }
};

template <class Number>
[[gnu::noinline]] int refine(const Grid<Number>& grid) {
    return grid < Grid<Number>() ? 3 : 4;
}

} // namespace mesh

int main() {
    return mesh::refine(mesh::Grid<double>()) - 4;
}
