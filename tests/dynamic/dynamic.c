// Dynamic MPI. The first argument names a mode in the table at the end. A job that a mode spawns
// runs this program too. When a mode is done, rank 0 of the first job prints "passed".

#include "../programs/probe.h"

#include <mpi.h>
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5
#include <mpi-ext.h>
#define HAS_ULFM
#endif
#if MPI_VERSION >= 4 || defined(HAS_ULFM)
#define HAS_SESSIONS
#endif

#include <limits.h>
#include <pthread.h>
#include <signal.h>

static char self[PATH_MAX];
static char** arguments; // those after the mode
static int rank;
static int size;
static MPI_Comm parent = MPI_COMM_NULL;

static int size_of(MPI_Comm comm) {
    int members = 0;
    MPI_Comm_size(comm, &members);
    return members;
}

static int world_attribute(int key) {
    int* value = NULL;
    int found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
    EXPECT(found);
    return *value;
}

static void expect_sum_of_ranks(MPI_Comm comm) {
    int own = 0;
    int sum = 0;
    MPI_Comm_rank(comm, &own);
    EXPECT(MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS);
    EXPECT(sum == size_of(comm) * (size_of(comm) - 1) / 2);
}

// Both sides call it. Every rank hears from every rank of the other side. The tags differ because
// MPICH 5 over OFI mixes up the sources on a new link between nodes, under Hydra too.
static void talk(MPI_Comm link) {
    int own = 0;
    int others = 0;
    int heard[64];
    MPI_Comm_rank(link, &own);
    MPI_Comm_remote_size(link, &others);
    EXPECT(others <= (int)COUNT(heard));
    MPI_Request sends[COUNT(heard)];
    MPI_Status statuses[COUNT(heard)];
    for (int other = 0; other < others; ++other)
        MPI_Isend(&own, 1, MPI_INT, other, own, link, &sends[other]);
    for (int other = 0; other < others; ++other) {
        MPI_Recv(&heard[other], 1, MPI_INT, other, other, link, MPI_STATUS_IGNORE);
        EXPECT(heard[other] == other);
    }
    MPI_Waitall(others, sends, statuses);
}

static void talk_and_part(MPI_Comm link) {
    talk(link);
    MPI_Comm_disconnect(&link);
}

static MPI_Comm spawn_from(MPI_Comm parents, int ranks, char** argv) {
    MPI_Comm children = MPI_COMM_NULL;
    EXPECT(MPI_Comm_spawn(self, argv, ranks, MPI_INFO_NULL, 0, parents, &children,
                          MPI_ERRCODES_IGNORE) == MPI_SUCCESS);
    int spawned = 0;
    MPI_Comm_remote_size(children, &spawned);
    EXPECT(spawned == ranks);
    return children;
}

static void child(void) {
    EXPECT(parent != MPI_COMM_NULL);
    talk_and_part(parent);
}

static void merge_and_part(MPI_Comm link, int is_child) {
    MPI_Comm all = MPI_COMM_NULL;
    MPI_Intercomm_merge(link, is_child, &all);
    expect_sum_of_ranks(all);
    MPI_Comm_free(&all);
    talk_and_part(link);
}

static void merging_child(void) {
    EXPECT(size == 2 && strcmp(arguments[0], "two words") == 0 &&
           strcmp(arguments[1], "a=b;c") == 0 && arguments[2] == NULL);
    merge_and_part(parent, 1);
}

static void spawn(void) {
    EXPECT(parent == MPI_COMM_NULL);
    char* argv[] = {"merging_child", "two words", "a=b;c", NULL};
    merge_and_part(spawn_from(MPI_COMM_WORLD, 2, argv), 0);
}

static void child_of_app(void) {
    EXPECT(size == 3 && world_attribute(MPI_APPNUM) == (rank > 0));
    EXPECT(number(arguments[0]) == (rank > 0));
    child();
}

static void spawn_multiple(void) {
    char* programs[] = {self, self};
    char** argvs[] = {(char*[]){"child_of_app", "0", NULL}, (char*[]){"child_of_app", "1", NULL}};
    const int counts[] = {1, 2};
    const MPI_Info infos[] = {MPI_INFO_NULL, MPI_INFO_NULL};
    MPI_Comm children = MPI_COMM_NULL;
    MPI_Comm_spawn_multiple(2, programs, argvs, counts, infos, 0, MPI_COMM_WORLD, &children,
                            MPI_ERRCODES_IGNORE);
    talk_and_part(children);
}

// nested DEPTH
static void nested(void) {
    if (number(arguments[0]) > 0) {
        char depth[16];
        snprintf(depth, sizeof depth, "%d", number(arguments[0]) - 1);
        talk_and_part(spawn_from(MPI_COMM_WORLD, 1, (char*[]){"nested", depth, NULL}));
    }
    if (parent != MPI_COMM_NULL)
        child();
}

// in_a_row COUNT
static void in_a_row(void) {
    for (int left = number(arguments[0]); left > 0; --left)
        talk_and_part(spawn_from(MPI_COMM_WORLD, 1, (char*[]){"child", NULL}));
}

static void* spawn_alone(void* unused) {
    talk_and_part(spawn_from(MPI_COMM_SELF, 1, (char*[]){"child", NULL}));
    return unused;
}

// Every rank spawns a job of its own, all at once.
static void from_threads(void) {
    pthread_t thread = 0;
    EXPECT(pthread_create(&thread, NULL, spawn_alone, NULL) == 0);
    pthread_join(thread, NULL);
}

static void describing_child(void) {
    char directory[PATH_MAX];
    const char* value = getenv("DYNAMIC_VALUE");
    printf("child %d on %s in %s with %s\n", rank, own_host(), getcwd(directory, sizeof directory),
           value != NULL ? value : "nothing");
    child();
}

// with_info PROGRAM RANKS [KEY VALUE]...
static void with_info(void) {
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    for (char** pair = arguments + 2; *pair != NULL; pair += 2)
        MPI_Info_set(info, pair[0], pair[1]);
    MPI_Comm children = MPI_COMM_NULL;
    MPI_Comm_spawn(arguments[0], (char*[]){"describing_child", NULL}, number(arguments[1]), info, 0,
                   MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
    MPI_Info_free(&info);
    talk_and_part(children);
}

// Only from one rank, since in Open MPI 4.1 the others would hang.
static void missing_program(void) {
    MPI_Comm children = MPI_COMM_NULL;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (rank == 0)
        EXPECT(MPI_Comm_spawn("no-such-program", MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_SELF,
                              &children, MPI_ERRCODES_IGNORE) != MPI_SUCCESS);
    talk_and_part(spawn_from(MPI_COMM_WORLD, 1, (char*[]){"child", NULL}));
}

// The last child exits with status 7, and all the others wait.
static void failing_child(void) {
    const int is_child = parent != MPI_COMM_NULL;
    talk(is_child ? parent : spawn_from(MPI_COMM_WORLD, 2, (char*[]){"failing_child", NULL}));
    if (is_child && rank == size - 1)
        _exit(7);
#ifdef MPICH // it may not have sent all yet
    for (int has_come = 0;; usleep(1000))
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &has_come, MPI_STATUS_IGNORE);
#endif
    for (;;)
        pause();
}

// The child prints "outlived" once the file "go" exists.
static void outliving_child(void) {
    if (parent == MPI_COMM_NULL) {
        talk_and_part(spawn_from(MPI_COMM_WORLD, 1, (char*[]){"outliving_child", NULL}));
        return;
    }
    child();
    await_file("go");
    puts("outlived");
}

static void universe(void) {
    if (rank == 0)
        printf("universe %d\n", world_attribute(MPI_UNIVERSE_SIZE));
}

static void names(void) {
    const char* const service = "the ocean";
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    EXPECT(MPI_Lookup_name(service, MPI_INFO_NULL, port) != MPI_SUCCESS);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1)
        EXPECT(MPI_Publish_name(service, MPI_INFO_NULL, "tag#0$port#[1]$") == MPI_SUCCESS);
    MPI_Barrier(MPI_COMM_WORLD);
    EXPECT(MPI_Lookup_name(service, MPI_INFO_NULL, port) == MPI_SUCCESS);
    EXPECT(strcmp(port, "tag#0$port#[1]$") == 0);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1) {
        EXPECT(MPI_Unpublish_name(service, MPI_INFO_NULL, port) == MPI_SUCCESS);
        EXPECT(MPI_Unpublish_name(service, MPI_INFO_NULL, port) != MPI_SUCCESS);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    EXPECT(MPI_Lookup_name(service, MPI_INFO_NULL, port) != MPI_SUCCESS);
}

static void open_service(char* port) {
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Publish_name("service", MPI_INFO_NULL, port);
}

static void accept_client(const char* port, MPI_Comm servers) {
    MPI_Comm link = MPI_COMM_NULL;
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, servers, &link);
    talk_and_part(link);
}

static void connect_to_service(MPI_Comm clients) {
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm link = MPI_COMM_NULL;
    MPI_Lookup_name("service", MPI_INFO_NULL, port);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, clients, &link);
    talk_and_part(link);
}

// One half of the job connects to the other, twice on one port.
static void ports(void) {
    const int serves = rank < size / 2;
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, serves, rank, &half);
    if (rank == 0)
        open_service(port);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int time = 0; time < 2; ++time)
        if (serves)
            accept_client(port, half);
        else
            connect_to_service(half);
    MPI_Comm_free(&half);
}

static void serving_child(void) {
    char port[MPI_MAX_PORT_NAME] = "";
    if (rank == 0)
        open_service(port);
    child();
    accept_client(port, MPI_COMM_WORLD);
}

static void connecting_child(void) {
    child();
    connect_to_service(MPI_COMM_WORLD);
}

// Two jobs, of which neither spawned the other, find each other by a name.
static void siblings(void) {
    talk_and_part(spawn_from(MPI_COMM_WORLD, 1, (char*[]){"serving_child", NULL}));
    MPI_Barrier(MPI_COMM_WORLD);
    talk_and_part(spawn_from(MPI_COMM_WORLD, 1, (char*[]){"connecting_child", NULL}));
}

// runs_command COMMAND: rank 0 runs it with system(), and prints its status.
static void runs_command(void) {
    if (rank == 0) {
        const int status = system(arguments[0]);
        printf("command %s\n", status == 0 ? "succeeded" : "failed");
    }
    expect_sum_of_ranks(MPI_COMM_WORLD);
}

static void world(void) {
    MPI_Comm node = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    if (rank == 0)
        printf("%d ranks, %d here\n", size, size_of(node));
    MPI_Comm_free(&node);
    expect_sum_of_ranks(MPI_COMM_WORLD);
}

#ifdef HAS_ULFM
// The last rank is killed. The others hear of it, and go on without it.
static void ulfm(void) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1)
        raise(SIGKILL);
    int word = 0;
    MPI_Error_class(MPI_Recv(&word, 1, MPI_INT, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                    &word);
    EXPECT(word == MPIX_ERR_PROC_FAILED);
    MPI_Comm survivors = MPI_COMM_NULL;
    EXPECT(MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors) == MPI_SUCCESS);
    EXPECT(size_of(survivors) == size - 1);
    expect_sum_of_ranks(survivors);
    MPI_Comm_free(&survivors);
}
#endif

#ifdef HAS_SESSIONS
static void work_in_group(MPI_Group group, const char* tag) {
    MPI_Comm comm = MPI_COMM_NULL;
    EXPECT(MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm) ==
           MPI_SUCCESS);
    expect_sum_of_ranks(comm);
    MPI_Comm_free(&comm);
}

// Rank 0 prints each process set's name.
static void list_process_sets(MPI_Session session) {
    int count = 0;
    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count);
    for (int index = 0; rank == 0 && index < count; ++index) {
        char name[256] = "";
        int length = sizeof name;
        MPI_Session_get_nth_pset(session, MPI_INFO_NULL, index, &length, name);
        printf("set %s\n", name);
    }
}

// With no MPI_Init: a communicator of the world, and then one of each half at the same time.
static void sessions(void) {
    MPI_Session session = MPI_SESSION_NULL;
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group half = MPI_GROUP_NULL;
    EXPECT(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session) == MPI_SUCCESS);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
    MPI_Group_rank(all, &rank);
    MPI_Group_size(all, &size);
    list_process_sets(session);
    work_in_group(all, "all");
    EXPECT(MPI_Group_from_session_pset(session, "no such set", &half) != MPI_SUCCESS ||
           half == MPI_GROUP_NULL);
    int range[1][3] = {{rank % 2, size - 1, 2}};
    MPI_Group_range_incl(all, 1, range, &half);
    work_in_group(half, rank % 2 == 0 ? "even" : "odd");
    MPI_Group_free(&half);
    MPI_Group_free(&all);
    MPI_Session_finalize(&session);
}
#endif

static const struct Mode modes[] = {
    MODE(spawn),
    MODE(spawn_multiple),
    MODE(nested),
    MODE(in_a_row),
    MODE(from_threads),
    MODE(with_info),
    MODE(failing_child),
    MODE(missing_program),
    MODE(outliving_child),
    MODE(universe),
    MODE(names),
    MODE(ports),
    MODE(siblings),
    MODE(runs_command),
    MODE(world),
    MODE(child),
    MODE(merging_child),
    MODE(child_of_app),
    MODE(serving_child),
    MODE(connecting_child),
    MODE(describing_child),
#ifdef HAS_ULFM
    MODE(ulfm),
#endif
#ifdef HAS_SESSIONS
    MODE(sessions),
#endif
};

int main(int argc, char** argv) {
    EXPECT(argc > 1 && readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    const char* mode = argv[1];
    arguments = argv + 2;
    const int has_world = strcmp(mode, "sessions") != 0;
    if (has_world) {
        int level = 0;
        MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        MPI_Comm_get_parent(&parent);
    }
    const int reports = parent == MPI_COMM_NULL;
    run_mode(modes, COUNT(modes), mode);
    if (has_world)
        MPI_Finalize();
    if (reports && rank == 0)
        puts("passed");
    return 0;
}
