#pragma once

// The calls of pmi2.cpp that pmi1.cpp builds on.

namespace jobshell::pmi::library {

// MPICH's MPID_Info.
struct Info {
    int handle;
    int mutex;
    int references;
    Info* next;
    char* key;
    char* value;
};

extern "C" {
int PMI2_Init(int* spawned, int* size, int* rank, int* appnum);
int PMI2_Job_GetId(char* job, int size);
int PMI2_KVS_Put(const char* key, const char* value);
int PMI2_KVS_Get(const char* job, int source, const char* key, char* value, int size, int* length);
int PMI2_KVS_Fence();
int PMI2_Info_GetSize(int* size);
int PMI2_Info_GetNodeAttrIntArray(const char* name, int* array, int size, int* count, int* found);
int PMI2_Info_GetJobAttrIntArray(const char* name, int* array, int size, int* count, int* found);
int PMI2_Nameserv_publish(const char* name, const Info* info, const char* port);
int PMI2_Nameserv_lookup(const char* name, const Info* info, char* port, int size);
int PMI2_Nameserv_unpublish(const char* name, const Info* info);
}

} // namespace jobshell::pmi::library
