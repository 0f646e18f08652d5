//! What each model of the catalogue is, whatever a hub says.

#[derive(Debug)]
pub(crate) struct Pin {
    pub(crate) commit: &'static str,
    /// Names, sizes and SHA-256 hashes: one GGUF file, or all that a conversion reads.
    #[cfg_attr(not(feature = "download"), allow(dead_code))]
    pub(crate) files: &'static [(&'static str, u64, &'static str)],
}

pub(crate) const SMOLLM2_135M: Pin = Pin {
    commit: "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    files: &[
        ("config.json", 861, "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a"),
        ("generation_config.json", 132, "87b916edaaab66b3899b9d0dd0752727dff6666686da0504d89ae0a6e055a013"),
        ("tokenizer.json", 2_104_556, "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c"),
        ("tokenizer_config.json", 3764, "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df"),
        ("model.safetensors", 269_060_552, "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c"),
    ],
};

pub(crate) const SMOLLM2_1700M: Pin = Pin {
    commit: "31b70e2e869a7173562077fd711b654946d38674",
    files: &[
        ("config.json", 908, "994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea"),
        ("generation_config.json", 132, "87b916edaaab66b3899b9d0dd0752727dff6666686da0504d89ae0a6e055a013"),
        ("tokenizer.json", 2_104_556, "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c"),
        ("tokenizer_config.json", 3764, "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df"),
        ("model.safetensors", 3_422_777_952, "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8"),
    ],
};

pub(crate) const GRANITE4_350M: Pin = Pin {
    commit: "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2",
    files: &[
        ("config.json", 1764, "089690e22b9eafadcdd385afa5b6f3ea2446674ff5398c71df23be059d7c795d"),
        ("generation_config.json", 147, "7c04cb9d2ba771f7528fba5a7104999cdaf7566d02b5fbd58472829f62716177"),
        ("chat_template.jinja", 6418, "9524df67b77a7b25a2dfee898f75b316a157eb9d855b51e32aeac79d7c8a83ce"),
        ("tokenizer.json", 7_153_421, "e2bad66439538cb4d5a7580680932432ed9ece9d3b8577e675512bdf11599253"),
        ("tokenizer_config.json", 17_659, "a5ec5daab12ba090a90f3dd169c8f9c275557013a87b9c1258dc7cb497a35c86"),
        ("model.safetensors", 704_786_224, "21bc1ccaf0eb6a8a503addd93cb7422df71129de0a641a5525e4a665813b6dfc"),
    ],
};

pub(crate) const QWEN3_600M: Pin = Pin {
    commit: "23749fefcc72300e3a2ad315e1317431b06b590a",
    files: &[("Qwen3-0.6B-Q8_0.gguf", 639_446_688, "9465e63a22add5354d9bb4b99e90117043c7124007664907259bd16d043bb031")],
};

pub(crate) const QWEN3_1700M: Pin = Pin {
    commit: "90862c4b9d2787eaed51d12237eafdfe7c5f6077",
    files: &[(
        "Qwen3-1.7B-Q8_0.gguf",
        1_834_426_016,
        "061b54daade076b5d3362dac252678d17da8c68f07560be70818cace6590cb1a",
    )],
};

pub(crate) const QWEN3_4B: Pin = Pin {
    commit: "bc640142c66e1fdd12af0bd68f40445458f3869b",
    files: &[(
        "Qwen3-4B-Q4_K_M.gguf",
        2_497_280_256,
        "7485fe6f11af29433bc51cab58009521f205840f5b4ae3a32fa7f92e8534fdf5",
    )],
};

pub(crate) const QWEN35_800M: Pin = Pin {
    commit: "6ab461498e2023f6e3c1baea90a8f0fe38ab64d0",
    files: &[(
        "Qwen3.5-0.8B-Q4_K_M.gguf",
        532_517_120,
        "bd258782e35f7f458f8aced1adc053e6e92e89bc735ba3be89d38a06121dc517",
    )],
};

pub(crate) const QWEN35_2B: Pin = Pin {
    commit: "f6d5376be1edb4d416d56da11e5397a961aca8ae",
    files: &[(
        "Qwen3.5-2B-Q4_K_M.gguf",
        1_280_835_840,
        "aaf42c8b7c3cab2bf3d69c355048d4a0ee9973d48f16c731c0520ee914699223",
    )],
};

pub(crate) const QWEN25_1500M: Pin = Pin {
    commit: "91cad51170dc346986eccefdc2dd33a9da36ead9",
    files: &[(
        "qwen2.5-1.5b-instruct-q4_k_m.gguf",
        1_117_320_736,
        "6a1a2eb6d15622bf3c96857206351ba97e1af16c30d7a74ee38970e434e9407e",
    )],
};

pub(crate) const LFM25_1200M: Pin = Pin {
    commit: "8ed288026e23958ad9dfa92d53ed773a8eee7125",
    files: &[(
        "LFM2.5-1.2B-Instruct-Q4_K_M.gguf",
        730_895_168,
        "b1b3de114215d9507409a662a501a631095a479a419584e8a2ded6304b19b4f5",
    )],
};

pub(crate) const GEMMA4_E2B: Pin = Pin {
    commit: "b4243c156154b6dca9324415f8c7ccc098b4aed1",
    files: &[(
        "gemma-4-E2B-it-Q4_0.gguf",
        2_841_481_184,
        "8e30dff3ac4c8434c49a7036fa15564bdbb6044e42bf04550bf1a096ad7e6a52",
    )],
};

pub(crate) const LLAMA32_3B: Pin = Pin {
    commit: "5ab33fa94d1d04e903623ae72c95d1696f09f9e8",
    files: &[(
        "Llama-3.2-3B-Instruct-Q4_K_M.gguf",
        2_019_377_696,
        "6c1a2b41161032677be168d354123594c0e6e67d2b9227c84f296ad037c728ff",
    )],
};

pub(crate) const MINILM_L6: Pin = Pin {
    commit: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    files: &[
        ("config.json", 612, "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41"),
        ("modules.json", 349, "84e40c8e006c9b1d6c122e02cba9b02458120b5fb0c87b746c41e0207cf642cf"),
        ("1_Pooling/config.json", 190, "4be450dde3b0273bb9787637cfbd28fe04a7ba6ab9d36ac48e92b11e350ffc23"),
        ("sentence_bert_config.json", 53, "fc1993fde0a95c24ec6c022539d41cf6e2f7c9721e5415d6fb6897472a9cd4b7"),
        ("config_sentence_transformers.json", 116, "061ca9d39661d6c6d6de5ba27f79a1cd5770ea247f8d46412a68a498dc5ac9f3"),
        ("tokenizer_config.json", 350, "acb92769e8195aabd29b7b2137a9e6d6e25c476a4f15aa4355c233426c61576b"),
        ("tokenizer.json", 466_247, "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"),
        ("model.safetensors", 90_868_376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
    ],
};

pub(crate) const MPNET_BASE: Pin = Pin {
    commit: "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    files: &[
        ("config.json", 571, "d46a3e04ded82bba22528424480697d394eeda6a27484e08c5bb2bdf5906cfa0"),
        ("modules.json", 349, "84e40c8e006c9b1d6c122e02cba9b02458120b5fb0c87b746c41e0207cf642cf"),
        ("1_Pooling/config.json", 190, "a37f83ada23e7887be6b88f4998927dbeac0038af301553c7cd5461413bf1a56"),
        ("sentence_bert_config.json", 53, "cabfacded9272091a06ff595a46ef027a76ddf4ac9e77d0fcf11c605748f1667"),
        ("config_sentence_transformers.json", 116, "061ca9d39661d6c6d6de5ba27f79a1cd5770ea247f8d46412a68a498dc5ac9f3"),
        ("tokenizer.json", 466_021, "b8be2c30ba5dd723a6d5ee26d013da103d5408d92ddcb23747622f9e48f1d842"),
        ("tokenizer_config.json", 363, "67f2ff7e223518e729869bb3a70f0caf8368fe549383fc11cfe2dfb42fffc268"),
        ("model.safetensors", 437_971_872, "78c0197b6159d92658e319bc1d72e4c73a9a03dd03815e70e555c5ef05615658"),
    ],
};

pub(crate) const MINILM_MULTILINGUAL: Pin = Pin {
    commit: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    files: &[
        ("config.json", 645, "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e"),
        ("modules.json", 229, "8f4b264b80206c830bebbdcae377e137925650a433b689343a63bdc9b3145460"),
        ("1_Pooling/config.json", 190, "4be450dde3b0273bb9787637cfbd28fe04a7ba6ab9d36ac48e92b11e350ffc23"),
        ("sentence_bert_config.json", 53, "70f4448f31320443fe3557cacea5abf2dcc4915dda8c80646bec9f3bb0aa5a1f"),
        ("config_sentence_transformers.json", 122, "b8c64b5cece00d8424b4896ea75b512b6008576088497609dfeb6bd63e6d36b8"),
        ("tokenizer_config.json", 526, "5036ea374ffedd706e3bef33e2e0d6953cb868ef8a490e76e32ba0faa37a6b9b"),
        ("tokenizer.json", 9_081_518, "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8"),
        ("model.safetensors", 470_641_600, "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"),
    ],
};

pub(crate) const SMOLVLM_256M: Pin = Pin {
    commit: "d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
    files: &[
        ("config.json", 7353, "b70fb4bfde88df9eeebc9d8ff523733b8bf70d6c9b06c610325960e06ae9db52"),
        ("generation_config.json", 136, "067a2a54e5f87162ecac6e0e911cc4665fc8f7f3324794ecbac0f76badb56636"),
        ("preprocessor_config.json", 486, "6cb6e36d6fcb88ca1502c4a26750715dc3e7dedddc9a8f17b27d8d167d1457e7"),
        ("tokenizer.json", 3_548_256, "5ece781dc8d2b2f3e2f289ca0ae50b17cfc27dd27bfe7971bb8241e0b964331a"),
        ("tokenizer_config.json", 28_336, "8a68fb58021bc3df79d70f3d5fa79d2e709083872be1f6965cc9bcd12f3ba66a"),
        ("model.safetensors", 513_028_808, "74dea5904032e5ae99a2e0eef5179e6ac0f1dedc3ab0c7c2a5d4d387c843203e"),
    ],
};

pub(crate) const WHISPER_TINY: Pin = Pin {
    commit: "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    files: &[
        ("config.json", 1983, "ffdccec4f3211f4c63310f2b7098f309fe70f3952cedc5e4d11e43f5b2379b98"),
        ("generation_config.json", 3747, "a5d5325911f16e74001a72fa13d6e208eee51548f994646de1f4b4cc8b35b512"),
        ("preprocessor_config.json", 184_990, "9b5cd03a36fbb8a627c64d98a5b5b126ead95a77720723944487311f0110b666"),
        ("tokenizer.json", 2_480_466, "27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566"),
        ("tokenizer_config.json", 282_683, "2a4c4281cf9f51ac6ccc406fdc711a087afe6530f671fa7b80953edc498275ce"),
        ("model.safetensors", 151_061_672, "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395"),
    ],
};

pub(crate) const WHISPER_BASE: Pin = Pin {
    commit: "e37978b90ca9030d5170a5c07aadb050351a65bb",
    files: &[
        ("config.json", 1983, "a153c53883a6799b6f056b4a8d1a515c9926d03994682ba88a7616618d7da0c1"),
        ("generation_config.json", 3807, "444b3f636d2fff89dd9ecf549e2a085b61f7ff0fa0246d4628bac6a3b8cc9ba4"),
        ("preprocessor_config.json", 184_990, "9b5cd03a36fbb8a627c64d98a5b5b126ead95a77720723944487311f0110b666"),
        ("tokenizer.json", 2_480_466, "27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566"),
        ("tokenizer_config.json", 282_683, "2a4c4281cf9f51ac6ccc406fdc711a087afe6530f671fa7b80953edc498275ce"),
        ("model.safetensors", 290_403_936, "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b"),
    ],
};
