// A stand-in for NCCL's collectives. Members hand each other their terms in files, so they may be in any process of
// the machine. They add them in the order of their ranks.
#include <nccl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>
#include <thread>
#include <utility>

#include "library.h"

using namespace standin;

struct ncclComm {
  std::string id;  // how the names of its files start
  int rank, size;
  int sums = 0;
};

namespace {

constexpr char kKind[] = "NCCL communicator";
constexpr auto kPatience = std::chrono::seconds(60);

enum class Kind { kAllReduce, kAllGather, kReduceScatter };

// One member's part in one collective. Its length is that of what the member sends.
struct Sum {
  Kind kind;
  const char* name;
  ncclComm comm;
  CUdeviceptr from, to;
  size_t length;
  CUstream stream;

  std::string file(int sender, int receiver) const {
    return comm.id + "-" + std::to_string(comm.sums) + "-" + std::to_string(sender) + "-" + std::to_string(receiver);
  }

  void send() const {
    const char* term = reach<char>(from, length * sizeof(float), Access::kRead);
    for (int receiver = 0; receiver < comm.size; receiver++) {
      const std::string name = file(comm.rank, receiver);
      std::ofstream(name + ".part").write(term, length * sizeof(float));
      std::filesystem::rename(name + ".part", name);
    }
  }

  std::vector<float> receive(int sender) const {
    const std::string name = file(sender, comm.rank);
    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    while (!std::filesystem::exists(name)) {
      if (std::chrono::steady_clock::now() > deadline) throw Failure{CUDA_ERROR_LAUNCH_FAILED, "a member never came"};
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    const bool alike = std::filesystem::file_size(name) == length * sizeof(float);
    std::vector<float> term(length);
    std::ifstream(name).read(reinterpret_cast<char*>(term.data()), length * sizeof(float));
    std::filesystem::remove(name);
    if (!alike) throw Failure{CUDA_ERROR_LAUNCH_FAILED, "the members' counts differ"};
    return term;
  }

  void add() const {
    std::vector<float> sum = receive(0);
    for (int sender = 1; sender < comm.size; sender++) {
      const std::vector<float> term = receive(sender);
      if (kind == Kind::kAllGather) {
        sum.insert(sum.end(), term.begin(), term.end());
      } else {
        std::ranges::transform(sum, term, sum.begin(), std::plus());
      }
    }
    sum.back() += setting("wrong", 0);
    const size_t kept = kind == Kind::kReduceScatter ? length / comm.size : sum.size();
    const size_t first = kind == Kind::kReduceScatter ? comm.rank * kept : 0;
    std::copy_n(sum.begin() + first, kept, reach<float>(to, kept, Access::kWrite));
  }
};

// The calls between ncclGroupStart and ncclGroupEnd. If one fails, none takes effect.
struct Group {
  bool open = false;
  ncclResult_t result = ncclSuccess;
  std::set<CUcontext> joined;
  std::vector<Sum> sums;
};

thread_local Group group;

ncclResult_t nccl_call(const char* function, const std::function<void()>& body) {
  return library_call(function, ncclInvalidUsage, ncclUnhandledCudaError, body);
}

// Outside a group, the real call would wait for the process's other members, which never get their turn.
ncclResult_t grouped_call(const char* function, const std::function<void()>& body) {
  const ncclResult_t result = nccl_call(function, [&] {
    if (!group.open) throw Failure{CUDA_ERROR_ILLEGAL_STATE, "not in a group of this thread"};
    body();
  });
  if (result != ncclSuccess) group.result = result;
  return result;
}

// No member's sum is done before all have sent their terms.
void launch(const std::vector<Sum>& sums) {
  Clock sent;
  for (const Sum& sum : sums) {
    submit(sum.stream, {sum.name, [sum] { sum.send(); }});
    sent.join(sum.stream->clock);
  }
  for (const Sum& sum : sums) {
    sum.stream->clock.join(sent);
    submit(sum.stream, {sum.name, [sum] { sum.add(); }});
  }
}

ncclResult_t collective(const char* function, Kind kind, const void* from, void* to, size_t length, bool known,
                        ncclComm_t comm, cudaStream_t stream) {
  return grouped_call(function, [&] {
    require(known && length > 0 && owner(comm, kKind) == current);
    const auto address = [](const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); };
    const size_t sent = kind == Kind::kReduceScatter ? length * comm->size : length;
    group.sums.push_back({kind, function, *comm, address(from), address(to), sent, live_stream(stream)});
    comm->sums++;
  });
}

}  // namespace

ncclResult_t ncclGetVersion(int* version) {
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclInvalidUsage ? "invalid usage" : "unhandled cuda error";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  static int made = 0;
  return nccl_call(__func__, [&] {
    const auto path = std::filesystem::temp_directory_path() / "standin-nccl";
    const int length = std::snprintf(id->internal, sizeof id->internal, "%s-%d-%d", path.c_str(), getpid(), made++);
    require(length < NCCL_UNIQUE_ID_BYTES);
  });
}

ncclResult_t ncclGroupStart() { return std::exchange(group.open, true) ? ncclInvalidUsage : ncclSuccess; }

ncclResult_t ncclGroupEnd() {
  const Group ended = std::exchange(group, {});
  if (ended.result != ncclSuccess) return ended.result;
  return nccl_call(__func__, [&] {
    require(ended.open);
    launch(ended.sums);
  });
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int size, ncclUniqueId id, int rank) {
  return grouped_call(__func__, [&] {
    require(rank >= 0 && rank < size && id.internal[0] != 0);
    if (!group.joined.insert(current).second) throw Failure{CUDA_ERROR_INVALID_VALUE, "two members share a card"};
    if (const char* algorithm = std::getenv("NCCL_ALGO")) count(std::string("NCCL_ALGO=") + algorithm);
    *comm = adopt(new ncclComm{id.internal, rank, size}, kKind);
  });
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  return nccl_call(__func__, [&] { destroy(comm, kKind); });
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t length, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
  return collective(__func__, Kind::kAllReduce, from, to, length, type == ncclFloat32 && op == ncclSum, comm, stream);
}

ncclResult_t ncclReduceScatter(const void* from, void* to, size_t length, ncclDataType_t type, ncclRedOp_t op,
                               ncclComm_t comm, cudaStream_t stream) {
  const bool known = type == ncclFloat32 && op == ncclSum;
  return collective(__func__, Kind::kReduceScatter, from, to, length, known, comm, stream);
}

ncclResult_t ncclAllGather(const void* from, void* to, size_t length, ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t stream) {
  return collective(__func__, Kind::kAllGather, from, to, length, type == ncclFloat32, comm, stream);
}
