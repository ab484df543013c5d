// Defines every function of the API table under its PMIx name.

#include "pmix_server/native/client/attachment.hpp"
#include "pmix_server/native/client/own_libpmix.hpp"
#include "pmix_server/native/client/served.hpp"
#include "pmix_server/native/client/trace.hpp"

namespace jobshell::native {
namespace {

// No PMIx function takes more than eight arguments, and all are integers or pointers. So this one
// signature passes any call on unchanged, whichever PMIx version declared it.
using Word = uintptr_t;
using AnyCall = Word (*)(Word, Word, Word, Word, Word, Word, Word, Word);

enum class Treatment { served, refused, refused_quietly, forwarded, becomes_launcher };

Word refuse_quietly(Word, Word, Word, Word, Word, Word, Word, Word) {
    return static_cast<Word>(PMIX_ERR_NOT_SUPPORTED);
}

struct Export {
    const char* name;
    Treatment treatment;
    std::atomic<AnyCall> own{};

    template <class Function>
    AnyCall route(Function* served_function, const void* caller) {
        if (treatment == Treatment::becomes_launcher)
            stop_being_task();
        if (treatment >= Treatment::forwarded || !is_task())
            return forward(caller);
        if (!is_attached())
            if (void* function = find_in_calling_libpmix(name, caller))
                return reinterpret_cast<AnyCall>(function);
        if (tracing())
            trace("call", name, treatment == Treatment::served ? "served" : "refused");
        if (treatment == Treatment::refused)
            with_attachment(
                [&](Attachment& self) { return self.channel.ask(request::Refused{name}); });
        return reinterpret_cast<AnyCall>(reinterpret_cast<void*>(served_function));
    }

    AnyCall forward(const void* caller) {
        if (own.load(std::memory_order_acquire) == nullptr) {
            if (tracing() && is_task())
                trace("call", name, "forwarded");
            own = reinterpret_cast<AnyCall>(find_in_own_libpmix(name, caller));
        }
        return own.load(std::memory_order_acquire);
    }
};

} // namespace

// The assembler name lets each have our one signature, beside the header's own declaration.
#define EXPORT(name, treatment, function)                                                          \
    __attribute__((visibility("default")))                                                         \
    Word export_##name(Word, Word, Word, Word, Word, Word, Word, Word) asm("PMIx_" #name);         \
    Word export_##name(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h) {           \
        static constinit Export entry{"PMIx_" #name, Treatment::treatment};                        \
        return entry.route(&(function), __builtin_return_address(0))(a, b, c, d, e, f, g, h);      \
    }
#define SERVED(name) EXPORT(name, served, served::name)
#define REFUSED(name) EXPORT(name, refused, refuse_quietly)
#define REFUSED_QUIETLY(name) EXPORT(name, refused_quietly, refuse_quietly)
#define FORWARDED(name) EXPORT(name, forwarded, refuse_quietly)
#define BECOMES_LAUNCHER(name) EXPORT(name, becomes_launcher, refuse_quietly)
#include "pmix_server/native/api_table.inc"

// A libpmix that starts up in this process calls this before it loads its plug-ins, unless it
// binds its own calls, as with -Bsymbolic or RTLD_DEEPBIND.
__attribute__((visibility("default")))
Word start_runtime(Word, Word, Word, Word, Word, Word, Word, Word) asm("pmix_rte_init");
Word start_runtime(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h) {
    void* own = expose_calling_libpmix("pmix_rte_init", __builtin_return_address(0));
    return reinterpret_cast<AnyCall>(own)(a, b, c, d, e, f, g, h);
}

} // namespace jobshell::native

// Open MPI 5 reads this to tell which of its MCA parameters to pass on to OpenPMIx.
extern "C" {
__attribute__((visibility("default"))) const char* pmix_framework_names[] = {
    "bfrops", "gds",  "pcompress", "pdl",     "pif",     "pinstalldirs", "plog", "pmdl",
    "pnet",   "preg", "psec",      "psensor", "psquash", "pstat",        "ptl",  nullptr};
}
