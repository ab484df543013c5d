// What the preloaded library calls: each function of the API table, as jobshell_PMIx_NAME.

#include "pmix_server/native/client/attachment.hpp"
#include "pmix_server/native/client/own_libpmix.hpp"
#include "pmix_server/native/client/served.hpp"
#include "pmix_server/native/client/trace.hpp"

namespace jobshell::native {
namespace {

Word not_supported(Word, Word, Word, Word, Word, Word, Word, Word) {
    return static_cast<Word>(PMIX_ERR_NOT_SUPPORTED);
}

template <class Function>
AnyFunction* serve(const char* name, Function* function) {
    if (tracing())
        trace("call", name, "served");
    return reinterpret_cast<AnyFunction*>(reinterpret_cast<void*>(function));
}

AnyFunction* refuse(const char* name) {
    if (tracing())
        trace("call", name, "refused");
    with_attachment([&](Attachment& self) { return self.channel.ask(request::Refused{name}); });
    return not_supported;
}

AnyFunction* forward(const char* name) {
    void* function = own_libpmix.find(name);
    if (function == nullptr)
        return refuse(name);
    if (tracing())
        trace("call", name, "forwarded");
    start_own_libpmix(); // on failure, the forwarded function returns its own error
    return reinterpret_cast<AnyFunction*>(function);
}

} // namespace

extern "C" {

EXPORTED bool jobshell_client_start(OwnLibpmix own) {
    own_libpmix = own;
    return is_task();
}

#define EXPORT(name, function)                                                                     \
    EXPORTED Word jobshell_PMIx_##name(Word a, Word b, Word c, Word d, Word e, Word f, Word g,     \
                                       Word h) {                                                   \
        return (function)(a, b, c, d, e, f, g, h);                                                 \
    }
#define SERVED(name) EXPORT(name, serve("PMIx_" #name, &served::name))
#define REFUSED(name) EXPORT(name, refuse("PMIx_" #name))
#define FORWARDED(name) EXPORT(name, forward("PMIx_" #name))
#include "pmix_server/native/api_table.inc"
}

} // namespace jobshell::native
