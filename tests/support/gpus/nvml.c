/* A stand-in for NVML. With VENDOR_HEADERS it is compiled against NVIDIA's own declarations. */
#include "standin.h"
#ifdef VENDOR_HEADERS
#include <nvml.h>
#else
typedef int nvmlReturn_t;
typedef struct opaque *nvmlDevice_t;
typedef struct { unsigned long long total, free, used; } nvmlMemory_t;
typedef struct {
    char busIdLegacy[16];
    unsigned domain, bus, device, pciDeviceId, pciSubSystemId;
    char busId[32];
} nvmlPciInfo_t;
enum { NVML_ERROR_NOT_SUPPORTED = 3, NVML_ERROR_NOT_FOUND = 6, NVML_DEVICE_MIG_ENABLE = 1 };
enum { NVML_ERROR_DRIVER_NOT_LOADED = 9, NVML_ERROR_LIB_RM_VERSION_MISMATCH = 18 };
#endif

#define GPU ((struct gpu *)device)

nvmlReturn_t nvmlInit_v2(void) {
    int status = fault("STANDIN_NVML_FAULT");
    if (status) return status;
    find_gpus();
    if (!getenv("STANDIN_KERNEL")) return NVML_ERROR_DRIVER_NOT_LOADED;
    return against_kernel() ? NVML_ERROR_LIB_RM_VERSION_MISMATCH : 0;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length) {
    snprintf(version, length, "%s", getenv("STANDIN_KERNEL"));
    return 0;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
    *count = gpu_count;
    return 0;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
    *device = (nvmlDevice_t)&gpus[index];
    return 0;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length) {
    snprintf(name, length, "%s", GPU->name);
    return 0;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
    memset(pci, 0, sizeof *pci);
    pci->pciDeviceId = GPU->product << 16 | 0x10de;
    snprintf(pci->busId, sizeof pci->busId, "00000000:%02X:00.0", GPU->bus);
    return 0;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
    *memory = (nvmlMemory_t){.total = 24ULL << 30, .free = 23ULL << 30, .used = 1ULL << 30};
    return 0;
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor) {
    *major = GPU->major;
    *minor = GPU->minor;
    return 0;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *current, unsigned *pending) {
    if (!getenv("STANDIN_MIG")) return NVML_ERROR_NOT_SUPPORTED;
    *current = *pending = NVML_DEVICE_MIG_ENABLE;
    return 0;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned *count) {
    *count = 7;
    return 0;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index,
                                                 nvmlDevice_t *instance) {
    *instance = device;
    return (int)index < atoi(getenv("STANDIN_MIG")) ? 0 : NVML_ERROR_NOT_FOUND;
}
