// SimGrid's C API offers neither its solver nor routes without actors, hence this one C++ file.
// prerun keeps the clock itself: SimGrid reads platform files, and solves for the rates of flows.
#include "platforms/simgrid.h"

#include <simgrid/kernel/resource/Action.hpp>
#include <simgrid/kernel/resource/Model.hpp>
#include <simgrid/s4u.hpp>
#include <xbt/log.h>

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// SimGrid exports its solver but installs no header for it. Through its communications a flow can
// load a link only a whole number of times, and costs ten times as much. These declarations hold
// from 3.32 to 4.1, and assume nothing of the class's layout: one that changed would fail to link.
namespace simgrid::kernel::lmm {
class System {
  public:
    static System *build(std::string_view solver_name, bool selective_update);
    Constraint *constraint_new(resource::Resource *id, double bound_value);
    void update_constraint_bound(Constraint *cnst, double bound);
    Variable *variable_new(resource::Action *id, double sharing_penalty, double bound,
                           size_t number_of_constraints);
    void variable_free(Variable *var);
    void expand(Constraint *cnst, Variable *var, double value, bool force_creation);
    void solve();
};
} // namespace simgrid::kernel::lmm

namespace {

namespace s4u = simgrid::s4u;
namespace lmm = simgrid::kernel::lmm;
namespace resource = simgrid::kernel::resource;

s4u::Link *unwrap(const SimgridLink *link) {
    return reinterpret_cast<s4u::Link *>(const_cast<SimgridLink *>(link));
}

SimgridLink *wrap(s4u::Link *link) {
    return reinterpret_cast<SimgridLink *>(link);
}

struct Bridge {
    s4u::Engine *engine = nullptr;
    bool has_platform = false;
    std::vector<s4u::Host *> hosts;
    std::vector<SimgridLink *> route;
    std::string failure;
};

// Never destroyed: SimGrid tears itself down at exit, in an order of its own.
Bridge &bridge() {
    static auto *const instance = new Bridge;
    return *instance;
}

void start_engine() {
    if (bridge().engine)
        return;
    xbt_log_control_set("root.thresh:critical");
    xbt_log_no_loc = 1; // an abort then prints its reason alone, with no backtrace
    bridge().engine = new s4u::Engine("prerun");
    s4u::Engine::set_config("network/model:CM02");
    s4u::Engine::set_config("maxmin/precision:1e-9");
    // SimGrid's handlers would print a report of its actors.
    signal(SIGINT, SIG_DFL);
}

void adopt_platform() {
    Bridge &b = bridge();
    b.hosts = b.engine->get_all_hosts();
    std::sort(b.hosts.begin(), b.hosts.end(), [](const s4u::Host *left, const s4u::Host *right) {
        return left->get_name() < right->get_name();
    });
}

// The public way to read a variable's value is as the rate of an action.
class Gauge : public resource::Action {
  public:
    Gauge() : Action(new resource::Model("prerun"), 0, false) {
    }
    void update_remains_lazy(double) override {
    }
    double read(lmm::Variable *variable) {
        set_variable(variable);
        return get_rate();
    }
};

struct Solver {
    lmm::System *system = lmm::System::build("maxmin", false);
    Gauge gauge;
    std::vector<lmm::Constraint *> constraints; // each question uses them again
    std::vector<lmm::Variable *> variables;     // by flow; null for one on no link
    std::vector<size_t> link_counts;            // by flow
};

Solver &solver() {
    start_engine();
    static auto *const instance = new Solver;
    return *instance;
}

// The solver takes a sum of streams below its precision for none. So each link's are scaled to add
// up to about 1, by a power of two, which keeps ties exact.
void constrain(Solver &s, lmm::Constraint *constraint, const SimgridLoad &load) {
    double streams = 0;
    for (size_t i = 0; i < load.term_count; i++)
        streams += load.terms[i].streams;
    double scale = std::ldexp(1, -std::ilogb(streams));
    s.system->update_constraint_bound(constraint, scale * load.bytes_per_s);
    for (size_t i = 0; i < load.term_count; i++)
        s.system->expand(constraint, s.variables[load.terms[i].flow],
                         std::max(scale * load.terms[i].streams, 1e-8), true);
}

} // namespace

bool simgrid_load(const char *xml, size_t length, const char **why) {
    Bridge &b = bridge();
    int file = memfd_create("platform.xml", 0);
    try {
        if (std::exchange(b.has_platform, true))
            throw std::runtime_error("a process can load only one platform");
        if (file < 0 || write(file, xml, length) != static_cast<ssize_t>(length))
            throw std::runtime_error("there is no memory for the platform's XML");
        start_engine();
        b.engine->load_platform("/proc/self/fd/" + std::to_string(file));
        if (!b.engine->get_netzone_root())
            throw std::runtime_error("the platform has no zone or cluster");
        b.engine->get_netzone_root()->seal(); // completes the routing tables
        adopt_platform();
    } catch (const std::exception &failure) {
        b.failure = failure.what();
    }
    close(file);
    *why = b.failure.c_str();
    return b.failure.empty();
}

size_t simgrid_host_count(void) {
    return bridge().hosts.size();
}

const char *simgrid_host_name(size_t host) {
    return bridge().hosts[host]->get_cname();
}

bool simgrid_route(size_t from_host, size_t to_host, SimgridLink *const **links, size_t *count,
                   double *latency_s) {
    Bridge &b = bridge();
    std::vector<s4u::Link *> found;
    *latency_s = 0;
    try {
        b.hosts[from_host]->route_to(b.hosts[to_host], found, latency_s);
    } catch (const std::exception &) {
        return false;
    }
    b.route.resize(found.size());
    std::transform(found.begin(), found.end(), b.route.begin(), wrap);
    *links = b.route.data();
    *count = b.route.size();
    return !found.empty();
}

SimgridLink *const *simgrid_links(size_t *count) {
    Bridge &b = bridge();
    std::vector<s4u::Link *> links = b.engine->get_all_links();
    std::sort(links.begin(), links.end(), [](const s4u::Link *left, const s4u::Link *right) {
        return left->get_name() < right->get_name();
    });
    b.route.resize(links.size());
    std::transform(links.begin(), links.end(), b.route.begin(), wrap);
    *count = b.route.size();
    return b.route.data();
}

const char *simgrid_link_name(const SimgridLink *link) {
    return unwrap(link)->get_cname();
}

double simgrid_link_bytes_per_s(const SimgridLink *link) {
    return unwrap(link)->get_bandwidth();
}

double simgrid_link_latency_s(const SimgridLink *link) {
    return unwrap(link)->get_latency();
}

bool simgrid_link_is_shared(const SimgridLink *link) {
    return unwrap(link)->get_sharing_policy() != s4u::Link::SharingPolicy::FATPIPE;
}

void simgrid_share(const SimgridLoad *loads, size_t load_count, const double *limits,
                   size_t flow_count, double *rates) {
    Solver &s = solver();
    s.link_counts.assign(flow_count, 0);
    for (const SimgridLoad *load = loads; load < loads + load_count; load++)
        for (size_t i = 0; i < load->term_count; i++)
            s.link_counts[load->terms[i].flow]++;
    s.variables.assign(flow_count, nullptr);
    for (size_t i = 0; i < flow_count; i++)
        if (s.link_counts[i] > 0)
            s.variables[i] = s.system->variable_new(nullptr, 1, limits[i], s.link_counts[i]);
    while (s.constraints.size() < load_count)
        s.constraints.push_back(s.system->constraint_new(nullptr, 1));
    for (size_t i = 0; i < load_count; i++)
        constrain(s, s.constraints[i], loads[i]);
    s.system->solve();
    for (size_t i = 0; i < flow_count; i++) {
        rates[i] = s.variables[i] ? std::min(limits[i], s.gauge.read(s.variables[i])) : limits[i];
        if (s.variables[i])
            s.system->variable_free(s.variables[i]);
    }
}
