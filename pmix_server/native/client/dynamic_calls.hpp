#pragma once

#include "pmix_server/native/client/attachment.hpp"

namespace jobshell::native {

// Hands the shell's reply to `finish` on the callback thread.
template <class Finish>
pmix_status_t call_later(Attachment& self, ClientRequest::Body request, const Finish& finish) {
    self.channel.ask_later(std::move(request), [&self, finish](const Reply& reply) {
        self.callbacks.post([finish, reply] { finish(reply); });
    });
    return PMIX_SUCCESS;
}

inline pmix_status_t call_later(Attachment& self, ClientRequest::Body request,
                                pmix_op_cbfunc_t callback, void* data) {
    return call_later(self, std::move(request), [=](const Reply& reply) {
        if (callback != nullptr)
            callback(reply.status, data);
    });
}

} // namespace jobshell::native
