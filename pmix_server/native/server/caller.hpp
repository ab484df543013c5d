#pragma once

#include "pmix_server/native/shared/protocol.hpp"
#include "support/stream.hpp"

namespace jobshell::native {

// A task's request that is answered later. The task may have gone by then.
struct Caller {
    Rank rank = 0;
    uint64_t request_id = 0;
    std::weak_ptr<Stream> connection;

    void reply(int status) const {
        if (const auto stream = connection.lock(); stream && request_id != 0)
            stream->send(frame(Reply{request_id, status}));
    }
    bool is_connected() const {
        const auto stream = connection.lock();
        return stream && stream->open();
    }
};

} // namespace jobshell::native
