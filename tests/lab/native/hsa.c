/* A stand-in for ROCm's runtime with a CPU and one GPU, numbered by AMD's own headers. */
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <string.h>

#define GPU 0x700000000002ULL

hsa_status_t hsa_init(void) { return HSA_STATUS_SUCCESS; }

hsa_status_t hsa_system_get_info(hsa_system_info_t what, void *value) {
    *(uint16_t *)value = what == HSA_SYSTEM_INFO_VERSION_MAJOR ? 1 : 14;
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*each)(hsa_agent_t, void *), void *data) {
    each((hsa_agent_t){1}, data);
    return each((hsa_agent_t){GPU}, data);
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t what, void *value) {
    uint32_t *number = value;
    switch ((int)what) {
    case HSA_AGENT_INFO_DEVICE:
        *number = agent.handle == GPU ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU;
        break;
    case HSA_AGENT_INFO_NAME: strcpy(value, "gfx1031"); break;
    case HSA_AMD_AGENT_INFO_PRODUCT_NAME: strcpy(value, "AMD Radeon RX 6700 XT"); break;
    case HSA_AMD_AGENT_INFO_CHIP_ID: *number = 0x73df; break;
    case HSA_AMD_AGENT_INFO_BDFID: *number = 0x300; break;
    case HSA_AMD_AGENT_INFO_DOMAIN: *number = 0; break;
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
    return HSA_STATUS_SUCCESS;
}
