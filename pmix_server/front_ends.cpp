#include "pmix_server/front_ends.hpp"

#include "pmix_server/native/front_end.hpp"
#include "pmix_server/openpmix/front_end.hpp"
#include "pmix_server/pmi/front_end.hpp"

namespace jobshell {

void offer_front_ends(Exchange& /*exchange*/, Namespace& nspace, const FrontEndOffer& offer) {
    if (offer.native)
        nspace.offer(FrontEndKind::native, native::make_front_end(nspace));
    if (offer.pmi)
        nspace.offer(FrontEndKind::pmi, pmi::make_front_end(nspace, offer.pmi_topology_file));
    if (!offer.openpmix)
        return;
    try {
        nspace.offer(
            FrontEndKind::openpmix,
            openpmix::make_front_end(nspace, offer.openpmix_library, offer.hwloc_topology));
    } catch (const openpmix::NoLoopback&) {
        if (!offer.native && !offer.pmi) // a local job needs no network
            throw;
    }
}

} // namespace jobshell
