#pragma once

#include <cstddef>
#include <type_traits>

namespace jobshell {

// Converts to a member of any type. The `const&&` keeps a conversion to std::optional from being
// ambiguous.
struct AnyMember {
    template <class T>
    operator T() const&&;
};

// An aggregate has as many members as the longest list that initialises it.
template <class T, class... Members>
constexpr size_t member_count() {
    if constexpr (requires { T{Members()..., AnyMember()}; })
        return member_count<T, Members..., AnyMember>();
    else
        return sizeof...(Members);
}

// Calls `visit` once, with all members of an aggregate that has no base class.
template <class T>
void visit_members(T& record, auto visit) {
    constexpr size_t count = member_count<std::remove_const_t<T>>();
    static_assert(count <= 28, "add a line below");
#define JOBSHELL_VISIT(size, ...)                                                                  \
    if constexpr (count == (size)) {                                                               \
        auto& [__VA_ARGS__] = record;                                                              \
        visit(__VA_ARGS__);                                                                        \
    }
    JOBSHELL_VISIT(1, a)
    JOBSHELL_VISIT(2, a, b)
    JOBSHELL_VISIT(3, a, b, c)
    JOBSHELL_VISIT(4, a, b, c, d)
    JOBSHELL_VISIT(5, a, b, c, d, e)
    JOBSHELL_VISIT(6, a, b, c, d, e, f)
    JOBSHELL_VISIT(7, a, b, c, d, e, f, g)
    JOBSHELL_VISIT(8, a, b, c, d, e, f, g, h)
    JOBSHELL_VISIT(9, a, b, c, d, e, f, g, h, i)
    JOBSHELL_VISIT(10, a, b, c, d, e, f, g, h, i, j)
    JOBSHELL_VISIT(11, a, b, c, d, e, f, g, h, i, j, k)
    JOBSHELL_VISIT(12, a, b, c, d, e, f, g, h, i, j, k, l)
    JOBSHELL_VISIT(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
    JOBSHELL_VISIT(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
    JOBSHELL_VISIT(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
    JOBSHELL_VISIT(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
    JOBSHELL_VISIT(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
    JOBSHELL_VISIT(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
    JOBSHELL_VISIT(19, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
    JOBSHELL_VISIT(20, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
    JOBSHELL_VISIT(21, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u)
    JOBSHELL_VISIT(22, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v)
    JOBSHELL_VISIT(23, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w)
    JOBSHELL_VISIT(24, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x)
    JOBSHELL_VISIT(25, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y)
    JOBSHELL_VISIT(26, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z)
    JOBSHELL_VISIT(27, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z,
                   A)
    JOBSHELL_VISIT(28, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z,
                   A, B)
#undef JOBSHELL_VISIT
}

} // namespace jobshell
