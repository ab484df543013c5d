// The public API of PMIx 3 to 6, and what the native client does with each call in a task.
// Define the macros that you need, then include this.

// clang-format off
#ifndef SERVED
#define SERVED(name)
#endif
#ifndef REFUSED
#define REFUSED(name)
#endif
#ifndef REFUSED_QUIETLY
#define REFUSED_QUIETLY(name)
#endif
#ifndef FORWARDED
#define FORWARDED(name)
#endif
#ifndef BECOMES_LAUNCHER
#define BECOMES_LAUNCHER(name)
#endif

SERVED(Init) SERVED(Initialized) SERVED(Finalize) SERVED(Get_version) SERVED(Progress)
SERVED(Abort) SERVED(Put) SERVED(Store_internal) SERVED(Commit) SERVED(Get) SERVED(Get_nb)
SERVED(Fence) SERVED(Fence_nb) SERVED(Resolve_peers) SERVED(Resolve_nodes) SERVED(Job_control)
SERVED(Job_control_nb) SERVED(Register_event_handler) SERVED(Deregister_event_handler)
SERVED(Notify_event) SERVED(Data_pack) SERVED(Data_unpack) SERVED(Data_copy)
SERVED(Data_copy_payload) SERVED(Data_load) SERVED(Data_unload) SERVED(Data_embed)
SERVED(Load_topology)

// These return PMIX_ERR_NOT_SUPPORTED, and jobshell names the call.
REFUSED(Allocation_request) REFUSED(Allocation_request_nb) REFUSED(Connect) REFUSED(Connect_nb)
REFUSED(Disconnect) REFUSED(Disconnect_nb) REFUSED(Fabric_deregister) REFUSED(Fabric_deregister_nb)
REFUSED(Fabric_register) REFUSED(Fabric_register_nb) REFUSED(Fabric_update)
REFUSED(Fabric_update_nb) REFUSED(Get_credential) REFUSED(Get_credential_nb)
REFUSED(Group_construct) REFUSED(Group_construct_nb) REFUSED(Group_destruct)
REFUSED(Group_destruct_nb) REFUSED(Group_invite) REFUSED(Group_invite_nb) REFUSED(Group_join)
REFUSED(Group_join_nb) REFUSED(Group_leave) REFUSED(Group_leave_nb) REFUSED(IOF_deregister)
REFUSED(IOF_pull) REFUSED(IOF_push) REFUSED(Lookup) REFUSED(Lookup_nb) REFUSED(Process_monitor)
REFUSED(Process_monitor_nb) REFUSED(Publish) REFUSED(Publish_nb) REFUSED(Resource_block)
REFUSED(Resource_block_nb) REFUSED(Session_control) REFUSED(Spawn) REFUSED(Spawn_nb)
REFUSED(Unpublish) REFUSED(Unpublish_nb) REFUSED(Validate_credential)
REFUSED(Validate_credential_nb)

// Callers try these and do without them, so only the trace names them.
REFUSED_QUIETLY(Query_info) REFUSED_QUIETLY(Query_info_nb) REFUSED_QUIETLY(Log)
REFUSED_QUIETLY(Log_nb) REFUSED_QUIETLY(Get_cpuset)
REFUSED_QUIETLY(Parse_cpuset_string) REFUSED_QUIETLY(Compute_distances)
REFUSED_QUIETLY(Compute_distances_nb) REFUSED_QUIETLY(Get_relative_locality)
REFUSED_QUIETLY(Data_print)

// After one of these, the program's own libpmix gets every call.
BECOMES_LAUNCHER(server_init) BECOMES_LAUNCHER(tool_init)

// Helpers that need no server, and the calls of servers and tools.
FORWARDED(Alloc_directive_string) FORWARDED(App_construct) FORWARDED(App_create)
FORWARDED(App_destruct) FORWARDED(App_free) FORWARDED(App_info_create) FORWARDED(App_release)
FORWARDED(App_string) FORWARDED(Argv_append_nosize) FORWARDED(Argv_append_unique_nosize)
FORWARDED(Argv_copy) FORWARDED(Argv_count) FORWARDED(Argv_free) FORWARDED(Argv_join)
FORWARDED(Argv_prepend_nosize) FORWARDED(Argv_split) FORWARDED(Argv_split_inter)
FORWARDED(Argv_split_with_empty) FORWARDED(Byte_object_construct) FORWARDED(Byte_object_create)
FORWARDED(Byte_object_destruct) FORWARDED(Byte_object_free) FORWARDED(Byte_object_load)
FORWARDED(Check_key) FORWARDED(Check_nspace) FORWARDED(Check_procid) FORWARDED(Check_rank)
FORWARDED(Check_reserved_key) FORWARDED(Coord_construct) FORWARDED(Coord_create)
FORWARDED(Coord_destruct) FORWARDED(Coord_free) FORWARDED(Cpuset_construct)
FORWARDED(Cpuset_create) FORWARDED(Cpuset_destruct) FORWARDED(Cpuset_free)
FORWARDED(Data_array_construct) FORWARDED(Data_array_create) FORWARDED(Data_array_destruct)
FORWARDED(Data_array_free) FORWARDED(Data_array_init) FORWARDED(Data_buffer_construct)
FORWARDED(Data_buffer_create) FORWARDED(Data_buffer_destruct) FORWARDED(Data_buffer_load)
FORWARDED(Data_buffer_release) FORWARDED(Data_buffer_unload) FORWARDED(Data_compress)
FORWARDED(Data_decompress) FORWARDED(Data_range_string) FORWARDED(Data_type_string)
FORWARDED(Device_construct) FORWARDED(Device_create) FORWARDED(Device_destruct)
FORWARDED(Device_distance_construct) FORWARDED(Device_distance_create)
FORWARDED(Device_distance_destruct) FORWARDED(Device_distance_free) FORWARDED(Device_free)
FORWARDED(Device_type_string) FORWARDED(Disk_stats_construct) FORWARDED(Disk_stats_create)
FORWARDED(Disk_stats_destruct) FORWARDED(Disk_stats_free) FORWARDED(Endpoint_construct)
FORWARDED(Endpoint_create) FORWARDED(Endpoint_destruct) FORWARDED(Endpoint_free)
FORWARDED(Envar_construct) FORWARDED(Envar_create) FORWARDED(Envar_destruct) FORWARDED(Envar_free)
FORWARDED(Envar_load) FORWARDED(Error_code) FORWARDED(Error_string) FORWARDED(Fabric_construct)
FORWARDED(Geometry_construct) FORWARDED(Geometry_create) FORWARDED(Geometry_destruct)
FORWARDED(Geometry_free) FORWARDED(Get_attribute_name) FORWARDED(Get_attribute_string)
FORWARDED(Group_operation_string) FORWARDED(Heartbeat) FORWARDED(IOF_channel_string)
FORWARDED(Info_construct) FORWARDED(Info_create) FORWARDED(Info_destruct)
FORWARDED(Info_directives_string) FORWARDED(Info_free) FORWARDED(Info_get_size)
FORWARDED(Info_is_end) FORWARDED(Info_is_optional) FORWARDED(Info_is_persistent)
FORWARDED(Info_is_qualifier) FORWARDED(Info_is_required) FORWARDED(Info_list_add)
FORWARDED(Info_list_add_unique) FORWARDED(Info_list_add_value)
FORWARDED(Info_list_add_value_unique) FORWARDED(Info_list_convert) FORWARDED(Info_list_get_info)
FORWARDED(Info_list_get_size) FORWARDED(Info_list_insert) FORWARDED(Info_list_prepend)
FORWARDED(Info_list_release) FORWARDED(Info_list_start) FORWARDED(Info_list_xfer)
FORWARDED(Info_list_xfer_unique) FORWARDED(Info_load) FORWARDED(Info_optional)
FORWARDED(Info_persistent) FORWARDED(Info_processed) FORWARDED(Info_qualifier)
FORWARDED(Info_required) FORWARDED(Info_set_end) FORWARDED(Info_string) FORWARDED(Info_true)
FORWARDED(Info_was_processed) FORWARDED(Info_xfer) FORWARDED(Job_state_string)
FORWARDED(Link_state_string) FORWARDED(Load_key) FORWARDED(Load_nspace) FORWARDED(Load_procid)
FORWARDED(Multicluster_nspace_construct) FORWARDED(Multicluster_nspace_parse)
FORWARDED(Net_stats_construct) FORWARDED(Net_stats_create) FORWARDED(Net_stats_destruct)
FORWARDED(Net_stats_free) FORWARDED(Node_pid_construct) FORWARDED(Node_pid_create)
FORWARDED(Node_pid_destruct) FORWARDED(Node_pid_free) FORWARDED(Node_stats_construct)
FORWARDED(Node_stats_create) FORWARDED(Node_stats_destruct) FORWARDED(Node_stats_free)
FORWARDED(Nspace_invalid) FORWARDED(Pdata_construct) FORWARDED(Pdata_create)
FORWARDED(Pdata_destruct) FORWARDED(Pdata_free) FORWARDED(Pdata_load) FORWARDED(Pdata_xfer)
FORWARDED(Persistence_string) FORWARDED(Proc_construct) FORWARDED(Proc_create)
FORWARDED(Proc_destruct) FORWARDED(Proc_free) FORWARDED(Proc_info_construct)
FORWARDED(Proc_info_create) FORWARDED(Proc_info_destruct) FORWARDED(Proc_info_free)
FORWARDED(Proc_load) FORWARDED(Proc_state_string) FORWARDED(Proc_stats_construct)
FORWARDED(Proc_stats_create) FORWARDED(Proc_stats_destruct) FORWARDED(Proc_stats_free)
FORWARDED(Proc_string) FORWARDED(Procid_invalid) FORWARDED(Progress_thread_stop)
FORWARDED(Query_construct) FORWARDED(Query_create) FORWARDED(Query_destruct) FORWARDED(Query_free)
FORWARDED(Query_qualifiers_create) FORWARDED(Query_release) FORWARDED(Rank_valid)
FORWARDED(Regattr_construct) FORWARDED(Regattr_create) FORWARDED(Regattr_destruct)
FORWARDED(Regattr_free) FORWARDED(Regattr_load) FORWARDED(Regattr_xfer)
FORWARDED(Register_attributes) FORWARDED(Resource_block_directive_string)
FORWARDED(Resource_unit_construct) FORWARDED(Resource_unit_create)
FORWARDED(Resource_unit_destruct) FORWARDED(Resource_unit_free) FORWARDED(Resource_unit_string)
FORWARDED(Scope_string) FORWARDED(Setenv) FORWARDED(Topology_construct) FORWARDED(Topology_create)
FORWARDED(Topology_destruct) FORWARDED(Topology_free) FORWARDED(Value_compare)
FORWARDED(Value_comparison_string) FORWARDED(Value_construct) FORWARDED(Value_create)
FORWARDED(Value_destruct) FORWARDED(Value_free) FORWARDED(Value_get_number)
FORWARDED(Value_get_size) FORWARDED(Value_load) FORWARDED(Value_string) FORWARDED(Value_true)
FORWARDED(Value_unload) FORWARDED(Value_xfer) FORWARDED(Xfer_procid) FORWARDED(generate_ppn)
FORWARDED(generate_regex) FORWARDED(server_IOF_deliver) FORWARDED(server_collect_inventory)
FORWARDED(server_collect_job_info) FORWARDED(server_define_process_set)
FORWARDED(server_delete_process_set) FORWARDED(server_deliver_inventory)
FORWARDED(server_deregister_client) FORWARDED(server_deregister_nspace)
FORWARDED(server_deregister_resources) FORWARDED(server_dmodex_request) FORWARDED(server_finalize)
FORWARDED(server_generate_cpuset) FORWARDED(server_generate_cpuset_string)
FORWARDED(server_generate_locality_string) FORWARDED(server_register_client)
FORWARDED(server_register_nspace) FORWARDED(server_register_resources)
FORWARDED(server_setup_application) FORWARDED(server_setup_fork)
FORWARDED(server_setup_local_support) FORWARDED(tool_attach_to_server)
FORWARDED(tool_connect_to_server) FORWARDED(tool_disconnect) FORWARDED(tool_finalize)
FORWARDED(tool_get_servers) FORWARDED(tool_is_connected) FORWARDED(tool_set_server)
FORWARDED(tool_set_server_module)

#undef SERVED
#undef REFUSED
#undef REFUSED_QUIETLY
#undef FORWARDED
#undef BECOMES_LAUNCHER
// clang-format on
