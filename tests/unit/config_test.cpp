#include "harness/sandbox.hpp"
#include "lua-free-config/config_file.hpp"
#include "personalities/edits.hpp"
#include "personalities/mpis/personality.hpp"
#include "support/error.hpp"

#include <sys/resource.h>

#include <random>

using namespace jobshell;
using namespace jobshell::test;
using namespace std::chrono_literals;

namespace {

Options with(const std::string& assignment) {
    Options options;
    set_option(options, assignment);
    return options;
}

Config load_layers(const std::string& site, const Environment& environment,
                   const std::optional<std::string>& stated) {
    return load_config(site, environment, stated, built_in_personality_names());
}

Config load(const Sandbox& box, const std::string& text) {
    return load_layers("/nonexistent/config.toml", {}, box.write("c.toml", text));
}

const std::string example_folder = TESTS_SOURCE_DIR "/../lua-free-config/example/";

} // namespace

TEST_CASE("option keys are typed") {
    CHECK(with("pmix=openpmix").pmix == PmixChoice::openpmix);
    CHECK(with("pmix=OFF").pmix == PmixChoice::off);
    CHECK(with("pmi").pmi == PmiChoice::on);
    CHECK(with("spectrum.transport=yalla").spectrum_transport == SpectrumTransport::yalla);
    CHECK(with("spectrum.gpu").spectrum_gpu);
    CHECK_FALSE(with("spectrum.gpu-hook=no").spectrum_gpu_hook);
    CHECK(with("kill-timeout=1.5m").kill_timeout == 90s);
    CHECK(with("fence-warn=none").fence_warn == std::nullopt);
    CHECK(with("tree-fanout=2").tree_fanout == 2);
    CHECK(with("pmix.trace=a=b").pmix_trace == "a=b");
    CHECK(with("spectrum.root=").spectrum_root.empty());

    CHECK_THROWS_WITH(with("fence-timout=1"), Contains("did you mean 'fence-timeout'"));
    CHECK_THROWS_WITH(with("pmix=nativ"), Contains("did you mean 'native'"));
    CHECK_THROWS_WITH(with("mpi"), Contains("needs a value"));
    CHECK_THROWS_WITH(with("pmix.trace"), Contains("needs a value"));
    for (const std::string wrong : {"kill-timeout=none", "kill-timeout=-1", "tree-fanout=0",
                                    "tree-fanout=2x", "spectrum.gpu=maybe", "pmi="})
        CHECK_THROWS_WITH(with(wrong), Contains(wrong.substr(0, wrong.find('='))));
}

TEST_CASE("the defaults that help shows are the real ones") {
    const auto fields = [](const Options& o) {
        return std::tuple(o.mpi, o.pmix, o.pmi, o.fence_warn, o.fence_timeout, o.kill_timeout,
                          o.connect_timeout, o.link_timeout, o.tree_fanout, o.spectrum_transport,
                          o.spectrum_pami_dir, o.spectrum_gpu, o.spectrum_gpu_hook);
    };
    for (const OptionKey& key : option_keys()) {
        const std::string assignment = std::string(key.name) + "=" + std::string(key.default_value);
        INFO(assignment);
        CHECK((fields(with(assignment)) == fields(Options())));
    }
}

TEST_CASE("templates fill the six names and leave all other text") {
    const TaskFacts task{7, 16, 3, 1, 2, "{{rank}}", 4, "/dev/shm/x", true};
    const std::vector<std::pair<std::string, std::string>> pieces{{"{{rank}}", "7"},
                                                                  {"{{size}}", "16"},
                                                                  {"{{local_rank}}", "3"},
                                                                  {"{{app}}", "1"},
                                                                  {"{{node}}", "2"},
                                                                  {"{{host}}", "{{rank}}"},
                                                                  {"{", "{"},
                                                                  {"}}", "}}"},
                                                                  {"{{", "{{"},
                                                                  {"{{shmdir}}", "{{shmdir}}"},
                                                                  {"{{Rank}}", "{{Rank}}"},
                                                                  {"{{ rank }}", "{{ rank }}"},
                                                                  {"$x\xff%s", "$x\xff%s"},
                                                                  {"{{}}", "{{}}"}};
    std::mt19937 random(1);
    for (int round = 0; round < 2000; ++round) {
        std::string text;
        std::string expected;
        for (size_t count = random() % 8; count > 0; --count) {
            const auto& [piece, filled] = pieces[random() % pieces.size()];
            text += piece;
            expected += filled;
        }
        REQUIRE(fill_template(text, task) == expected);
    }
    CHECK(fill_built_in_template("{{local_size}} {{shmdir}} {{oversubscribed}}", task) ==
          "4 /dev/shm/x 1");
}

TEST_CASE("edits apply in order, with prepends last") {
    using enum Edit::Action;
    const Environment result =
        apply_edits({{"OLD_1", "x"}, {"KEPT", "{{rank}}"}, {"EMPTY", ""}, {"P", "inherited"}},
                    {{prepend, "P", "first"},
                     {remove, "OLD_*"},
                     {set_default, "KEPT", "no"},
                     {set, "P", "won"},
                     {prepend, "P", "second"},
                     {prepend, "EMPTY", "only"},
                     {set, "R", "{{rank}}", "", true},
                     {set, "YIELD", "{{oversubscribed}}", "", true, true}},
                    {.rank = 5});
    CHECK(result ==
          Environment{
              {"KEPT", "{{rank}}"}, {"EMPTY", "only"}, {"P", "second:first:won"}, {"R", "5"}});
}

TEST_CASE("an app's shared environment gives each task what applying every edit would") {
    const Words names{"A", "AB", "B", "C"};
    const Words values{"", "v", "{{rank}}", "{{oversubscribed}}"};
    std::mt19937 random(2);
    const auto any = [&](const Words& words) { return words[random() % words.size()]; };
    for (int round = 0; round < 1000; ++round) {
        std::vector<Edit> edits(random() % 7);
        for (Edit& edit : edits) {
            edit = {Edit::Action(random() % 4), any(names),       any(values), "",
                    random() % 2 == 0,          random() % 2 == 0};
            if (edit.action == Edit::Action::remove && random() % 2 == 0)
                edit.name += "*";
        }
        const Environment inherited{{any(names), any(values)}, {any(names), "i"}};
        const TaskFacts task{.rank = 9, .oversubscribed = random() % 2 == 0};
        const AppEnvironment app(inherited, edits);
        Environment expected = apply_edits(inherited, edits, task);
        REQUIRE(app.lookup(task, "A") == lookup(expected, "A"));
        expected["C"] = "rank variable";
        REQUIRE_THAT(app.assignments(task, {{"C", "rank variable"}}),
                     Catch::Matchers::UnorderedEquals(assignments(expected)));
    }
}

TEST_CASE("later layers of config win") {
    Sandbox box;
    const std::string site = box.write(
        "etc/config.toml", "[options]\niface='site'\ntree-fanout=4\nkill-timeout=2.5\nmpi='ours'");
    box.write("etc/personalities/ours.toml", "[personality.ours]\nextends='mpich'\nset={A=1}");
    box.write("etc/personalities/notes.txt", "not TOML");
    box.write("xdg/jobshell/config.toml", "[options]\niface='user'\ntree-fanout=5\npmi=false");
    box.write("home/.config/jobshell/personalities/p.toml", "options.iface='home'");
    box.write("more/variable.toml", "[options]\niface='variable'\n[personality.ours.set]\nA=true");
    const std::string flag = box.write("more/flag.toml", "[options]\niface='flag'");
    Environment environment{{"HOME", box.path("home")}};
    CHECK(load_layers(site, environment, {}).options.iface == "home");
    environment["XDG_CONFIG_HOME"] = box.path("xdg");
    CHECK(load_layers(site, environment, {}).options.iface == "user");
    environment["JOBSHELL_CONFIG"] = box.path("more/variable.toml");
    CHECK(load_layers(site, environment, flag).options.iface == "flag");
    CHECK(load_layers(site, environment, site).files.size() == 3);

    const Config config = load_layers(site, environment, {});
    CHECK(config.options.iface == "variable");
    CHECK(config.options.tree_fanout == 5);
    CHECK(config.options.kill_timeout == 2500ms);
    CHECK(config.options.pmi == PmiChoice::off);
    REQUIRE(config.personalities.size() == 1);
    CHECK(config.personalities[0].extends == "mpich");
    CHECK(config.personalities[0].variables.back().value == "true");
    CHECK_THROWS_WITH(load_layers(site, {}, box.path("absent.toml")), Contains("absent.toml"));
}

TEST_CASE("a config reads the same however it was saved") {
    Sandbox box;
    const Config config = load(box, "\xEF\xBB\xBF# ours\r\n\r\n[options]\t# keys\r\n"
                                    "\tspectrum.root = '/r'\r\n\"pmix.trace\" = 't'\r\n"
                                    "pmix = 'Native'\r\nmpitrampoline.path = ['/a', '/b']");
    CHECK(config.options.spectrum_root == "/r");
    CHECK(config.options.pmix_trace == "t");
    CHECK(config.options.pmix == PmixChoice::native);
    CHECK(config.options.mpitrampoline_path == "/a:/b");
    CHECK(load(box, "").options.mpi == "auto");
}

TEST_CASE("the names of personalities and of their files may be in any letter case") {
    Sandbox box;
    box.write("personalities/OURS.TOML", "[personality.Ours]\nextends = 'OpenMPI'");
    const Config config = load(box, "[options]\nmpi = 'OURS'\niface = 'IB0'");
    CHECK(config.options.mpi == "ours");
    CHECK(config.options.iface == "IB0");
    REQUIRE(config.personalities.size() == 1);
    CHECK(config.personalities[0].name == "ours");
    CHECK(config.personalities[0].extends == "openmpi");
    CHECK(with("mpi=MPICH").mpi == "mpich");
}

TEST_CASE("the example config is sound") {
    const Config config = load_layers(example_folder + "config.toml", {}, {});
    const SitePersonality* site = find_site_personality(config, "site");
    REQUIRE(site != nullptr);
    CHECK(site->variables.size() == 4);
    CHECK(site->rlimits.front().soft == RLIM_INFINITY);
    CHECK(site->rlimits.back().resource == RLIMIT_STACK);
    CHECK(site->rlimits.back().soft == 10485760);
}

TEST_CASE("a mistake in a config is given with file, line and the nearest name") {
    const std::vector<std::pair<std::string, std::string>> mistakes{
        {"\n[option]", "did you mean 'options'"},
        {"\nmpi = 'mpich'", "belongs under [options]"},
        {"\noptions = 3", "must be a table, not an integer"},
        {"[options]\nfence-wran = 3", "did you mean 'fence-warn'"},
        {"[options]\nspectrum.rot = 'x'", "did you mean 'spectrum.root'"},
        {"[options]\nmpi = 'spektrum'", "did you mean 'spectrum'"},
        {"[options]\nmpi = 4", "must be a string, not an integer"},
        {"[options]\nkill-timeout = 'soon'", "not 'soon'"},
        {"[options]\nmpi = spectrum", "Error while parsing"},
        {"[options]\n[", "Error while parsing"},
        {"[personality.a]\nextend = 'mpich'", "did you mean 'extends'"},
        {"[personality.a]\nextends = 'mpitch'", "did you mean 'mpich'"},
        {"[personality.a]\nextends = 'a'", "cycle: a -> a"},
        {"[personality.b]\nextends = 'a'\n[personality.a]\nextends = 'b'", "cycle: a -> b -> a"},
        {"[personality.mpich]\nextends = 'intel'", "is built in"},
        {"\n[personality.auto]", "cannot be called"},
        {"[personality.a]\ndetect = [1]", "must be a string"},
        {"[personality.a]\nset = { A = [1] }", "not an array"},
        {"[personality.a]\nset = { 'A=B' = 1 }", "name of a variable"},
        {"[personality.a]\nset = { A = \"\\u0000\" }", "NUL"},
        {"[personality.a]\nrlimit = { stak = 1 }", "did you mean 'stack'"},
        {"[personality.a]\nrlimit = { stack = -1 }", "not '-1'"},
        {"[personality.a]\nrlimit = { stack = '99999999999TiB' }", "a size such as"},
        {"\na = " + std::string(5000, '['), "nested"},
        {"\n" + join(Words(100000, "a"), ".") + " = 1", "limit of 500 dots"}};
    Sandbox box;
    for (const auto& [text, message] : mistakes)
        CHECK_THROWS_WITH(load(box, text), Contains("c.toml:2: ") && Contains(message));
    CHECK_THROWS_WITH(load(box, std::string(8 << 20, '#')), Contains("larger than the limit"));
}

TEST_CASE("a damaged config is read or refused with its place") {
    const std::string sound = read_file(example_folder + "personalities/site.toml", 4096) +
                              "[options]\nfence-warn = 1.5\nspectrum.gpu = true\n";
    const std::string noise = "[]{}=.,\"'#\\\n\r\t 019-+:eTxu\xff\xc3";
    std::mt19937 random(3);
    int refused = 0;
    for (int round = 0; round < 1500; ++round) {
        std::string text = sound;
        for (size_t count = 1 + random() % 4; count > 0; --count)
            text.replace(random() % text.size(), random() % 3, 1, noise[random() % noise.size()]);
        try {
            Config config;
            read_config_text(config, text, "f");
        } catch (const Error& error) {
            ++refused;
            REQUIRE_THAT(error.what(), Catch::Matchers::StartsWith("f:"));
        }
    }
    CHECK(refused > 500);
}
