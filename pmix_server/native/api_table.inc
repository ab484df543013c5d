// The PMIx calls that jobshell takes over in a task. All other symbols are those of the program's own
// libpmix. Define the macros that you need, then include this.

// clang-format off
#ifndef ANY_CALL
#define ANY_CALL(name)
#endif
#ifndef SERVED
#define SERVED(name) ANY_CALL(name)
#endif
#ifndef REFUSED
#define REFUSED(name) ANY_CALL(name)
#endif
#ifndef FORWARDED
#define FORWARDED(name) ANY_CALL(name)
#endif
#ifndef BECOMES_LAUNCHER
#define BECOMES_LAUNCHER(name) ANY_CALL(name)
#endif

SERVED(Init) SERVED(Initialized) SERVED(Finalize) SERVED(Get_version) SERVED(Progress)
SERVED(Abort) SERVED(Put) SERVED(Store_internal) SERVED(Commit) SERVED(Get) SERVED(Get_nb)
SERVED(Fence) SERVED(Fence_nb) SERVED(Resolve_peers) SERVED(Resolve_nodes) SERVED(Job_control)
SERVED(Job_control_nb) SERVED(Register_event_handler) SERVED(Deregister_event_handler)
SERVED(Notify_event) SERVED(Data_pack) SERVED(Data_unpack) SERVED(Data_copy)
SERVED(Data_copy_payload) SERVED(Data_load) SERVED(Data_unload) SERVED(Data_embed)
SERVED(Load_topology) SERVED(Get_cpuset) SERVED(Query_info) SERVED(Query_info_nb) SERVED(Log)
SERVED(Log_nb) SERVED(Spawn) SERVED(Spawn_nb) SERVED(Connect) SERVED(Connect_nb) SERVED(Disconnect)
SERVED(Disconnect_nb) SERVED(Publish) SERVED(Publish_nb) SERVED(Lookup) SERVED(Lookup_nb)
SERVED(Unpublish) SERVED(Unpublish_nb) SERVED(Group_construct) SERVED(Group_construct_nb)
SERVED(Group_destruct) SERVED(Group_destruct_nb)

// These return PMIX_ERR_NOT_SUPPORTED, and jobshell names the call.
REFUSED(Allocation_request) REFUSED(Allocation_request_nb) REFUSED(Fabric_deregister)
REFUSED(Fabric_deregister_nb) REFUSED(Fabric_register) REFUSED(Fabric_register_nb)
REFUSED(Fabric_update) REFUSED(Fabric_update_nb) REFUSED(Get_credential) REFUSED(Get_credential_nb)
REFUSED(Group_invite) REFUSED(Group_invite_nb) REFUSED(Group_join) REFUSED(Group_join_nb)
REFUSED(Group_leave) REFUSED(Group_leave_nb) REFUSED(IOF_deregister) REFUSED(IOF_pull)
REFUSED(IOF_push) REFUSED(Process_monitor) REFUSED(Process_monitor_nb) REFUSED(Resource_block)
REFUSED(Resource_block_nb) REFUSED(Session_control) REFUSED(Validate_credential)
REFUSED(Validate_credential_nb)

// Helpers that need no server, but do need an initialised libpmix. The first such call initialises
// the program's own libpmix, with no server.
FORWARDED(Compute_distances) FORWARDED(Compute_distances_nb) FORWARDED(Data_compress)
FORWARDED(Data_decompress) FORWARDED(Data_print) FORWARDED(Get_attribute_name)
FORWARDED(Get_attribute_string) FORWARDED(Get_relative_locality) FORWARDED(Parse_cpuset_string)
FORWARDED(Register_attributes) FORWARDED(generate_ppn) FORWARDED(generate_regex)
FORWARDED(App_string) FORWARDED(Info_string) FORWARDED(Value_string)

// After one of these, the program's own libpmix gets every call.
BECOMES_LAUNCHER(server_init) BECOMES_LAUNCHER(tool_init)

#undef ANY_CALL
#undef SERVED
#undef REFUSED
#undef FORWARDED
#undef BECOMES_LAUNCHER
// clang-format on
