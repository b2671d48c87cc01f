// The driver's functions for modules and launches.
#include "call.h"
#include "ptx/grid.h"
#include "ptx/parser.h"
#include "report.h"

using namespace standin;

struct CUfunc_st {
  CUmodule module;
  const ptx::Function* kernel;
};

struct CUmod_st {
  std::shared_ptr<const ptx::Module> code;  // shared with the launches that have yet to run
  std::map<std::string, CUfunc_st> functions{};
};

namespace {

constexpr unsigned kMostBlocksX = 0x7fffffff, kMostBlocksYZ = 0xffff;

// The CUDA version that brought a version of PTX, from 7.0 (CUDA 11.0) on.
int cuda_version(int ptx_version) { return 1000 * (ptx_version / 10 + 4) + 10 * (ptx_version % 10); }

std::unique_ptr<CUmod_st> load(const char* text) {
  auto module = std::make_unique<CUmod_st>(ptx::parse(text));
  const ptx::Module& code = *module->code;
  require(cuda_version(code.version) <= setting("driver", CUDA_VERSION), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  if (code.target > setting("capability", 90)) {
    throw Failure{CUDA_ERROR_INVALID_PTX, ".target sm_" + std::to_string(code.target) + " is newer than the card"};
  }
  for (const auto& function : code.functions) {
    if (function->is_kernel) module->functions[function->name] = {module.get(), function.get()};
  }
  require(!module->functions.empty(), CUDA_ERROR_INVALID_PTX);
  return module;
}

// Copies a launch's arguments to where the kernel's parameters lie.
std::string pack(const ptx::Module& code, const ptx::Function& kernel, void** arguments) {
  std::string packed(kernel.param_bytes, 0);
  for (const int index : kernel.params) {
    const ptx::Variable& param = code.variables[index];
    packed.replace(param.offset, param.bytes, static_cast<const char*>(*arguments++), param.bytes);
  }
  return packed;
}

void execute(const ptx::Launch& launch) {
  if (const int injected = enter("kernel")) throw Failure{static_cast<CUresult>(injected)};
  const ptx::Counts counts = ptx::run(launch);
  const std::string& name = launch.kernel->name;
  count("runs." + name);
  count("instructions." + name, counts.instructions);
  count("loaded." + name, counts.loaded);
  count("stored." + name, counts.stored);
  count("distinct." + name, counts.distinct);
}

}  // namespace

CUresult cuModuleLoadData(CUmodule* module, const void* ptx) {
  return call(__func__, Needs::kNoCapture,
              [&] { *module = adopt(load(static_cast<const char*>(ptx)).release(), "module"); });
}

CUresult cuModuleUnload(CUmodule module) {
  return call(__func__, Needs::kCleanup, [&] {
    disown(module, "module");
    delete module;
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return call(__func__, Needs::kContext, [&] {
    require(owner(module, "module") == current && module->functions.contains(name), CUDA_ERROR_NOT_FOUND);
    *function = &module->functions[name];
  });
}

// Takes what the kernels use: blocks of one dimension, and no shared memory but what they declare.
CUresult cuLaunchKernel(CUfunction f, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned threads,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** params,
                        void** extra) {
  return call(__func__, Needs::kContext, [&] {
    require(f && owner(f->module, "module") == current, CUDA_ERROR_INVALID_HANDLE);
    const ptx::Function& kernel = *f->kernel;
    require(grid_x - 1 < kMostBlocksX && grid_y - 1 < kMostBlocksYZ && grid_z - 1 < kMostBlocksYZ);
    require(threads >= kernel.fewest_threads && threads <= kernel.most_threads && block_y == 1 && block_z == 1);
    require(shared_bytes == 0 && params && !extra);
    const auto& code = f->module->code;
    const ptx::Launch launch{code, &kernel, {grid_x, grid_y, grid_z}, threads, pack(*code, kernel, params)};
    submit(own_stream(stream), {"kernel " + kernel.name, [launch] { execute(launch); }});
  });
}
