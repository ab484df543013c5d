# Stand-ins for the schedulers that the test cluster lacks, written from their manuals. Each passes
# on to a node no more than the real command does, and gets there by the cluster's ssh.
file(GLOB_RECURSE stand_ins CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
list(REMOVE_ITEM stand_ins CMakeLists.txt)
foreach(stand_in IN LISTS stand_ins)
    configure_file(${stand_in} ${stand_in} COPYONLY)
endforeach()
