#include "pmix_server/front_ends.hpp"

#include "pmix_server/native/front_end.hpp"
#include "pmix_server/openpmix/front_end.hpp"
#include "pmix_server/pmi/front_end.hpp"

namespace jobshell {

FrontEndServers::FrontEndServers(Exchange& exchange, std::string openpmix_library)
    : exchange_(exchange), openpmix_library_(std::move(openpmix_library)) {}

void FrontEndServers::offer(Namespace& nspace, const FrontEndOffer& offer) {
    if (offer.native)
        nspace.offer(FrontEndKind::native, native::make_front_end(nspace));
    if (offer.pmi)
        nspace.offer(FrontEndKind::pmi, pmi::make_front_end(nspace, offer.pmi_topology_file));
    if (!offer.openpmix)
        return;
    // Jobs share a server so that they can connect. If the server hangs, later jobs get a new one.
    if (!openpmix_ || openpmix::is_stuck(*openpmix_))
        openpmix_ = openpmix::make_server_host(exchange_, openpmix_library_);
    if (std::unique_ptr<FrontEnd> front_end = openpmix::make_front_end(nspace, openpmix_))
        nspace.offer(FrontEndKind::openpmix, std::move(front_end));
    else if (!offer.native && !offer.pmi) // a local job needs no network
        throw Error("OpenPMIx needs the loopback interface, which is down");
}

} // namespace jobshell
