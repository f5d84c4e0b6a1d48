// Verifies a FlatBuffer of its own, and then has Arm NN parse a TFLite model.
#include <armnnTfLiteParser/ITfLiteParser.hpp>
#include <iostream>

#include "settings_generated.h"

int main(int argc, char** argv) {
    if (argc != 2) {
        std::cerr << "usage: classify MODEL\n";
        return 2;
    }
    flatbuffers::FlatBufferBuilder builder;
    const std::vector<float> mean = {0.5f, 0.5f, 0.5f};
    builder.Finish(CreateSettingsDirect(builder, "classify", 2, &mean));
    flatbuffers::Verifier verifier(builder.GetBufferPointer(), builder.GetSize());
    if (!VerifySettingsBuffer(verifier)) {
        std::cerr << "bad settings\n";
        return 1;
    }
    auto parser = armnnTfLiteParser::ITfLiteParser::Create();
    auto network = parser->CreateNetworkFromBinaryFile(argv[1]);
    std::cout << "parsed " << parser->GetSubgraphCount() << " subgraph\n";
}
