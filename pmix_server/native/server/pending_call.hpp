#pragma once

#include "pmix_server/native/shared/protocol.hpp"
#include "support/stream.hpp"

#include <pmix_common.h>

namespace jobshell::native {

// A task's request that is answered later. The task may have gone by then.
struct PendingCall {
    Rank rank = 0;
    uint64_t request_id = 0;
    std::weak_ptr<Stream> connection;

    void reply(pmix_status_t status, std::string data = {}) const {
        if (data.size() > max_reply_data)
            return reply(PMIX_ERR_OUT_OF_RESOURCE);
        if (const auto stream = connection.lock(); stream && request_id != 0)
            stream->send(frame(Reply{request_id, status, std::move(data)}));
    }
};

} // namespace jobshell::native
