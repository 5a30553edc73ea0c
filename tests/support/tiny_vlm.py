"""Tiny vision-language models with random weights, saved as transformers saves real ones."""

import tokenizers
import torch
import transformers as tf

SIDE = 32
WORDS = "Yes No yes no Does the first second cause change image picture question answer left right"


def save_tiny_vlm(folder, architecture="idefics3", seed=0, stops=range(150, 162), **text_settings):
    """Write a model to `folder`, for `hf:FOLDER`. Its replies are noise that depends on its input."""
    processor, config = _ARCHITECTURES[architecture](text_settings)
    config.tie_word_embeddings = config.text_config.tie_word_embeddings = False
    torch.manual_seed(seed)
    model = tf.AutoModelForImageTextToText.from_config(config)
    with torch.no_grad():
        for name, weights in model.named_parameters():
            # The usual small weights give one reply to everything, which would hide a mix-up.
            if weights.ndim > 1:
                weights.normal_(0, 0.25 * (32 / config.text_config.hidden_size) ** 0.5)
            # A recurrent layer would forget all but its last few tokens.
            elif name.endswith("A_log"):
                weights.fill_(-5)
    # Many stop tokens make replies of many lengths.
    stops = [processor.tokenizer.eos_token_id, *stops]
    model.generation_config = tf.GenerationConfig(eos_token_id=stops, pad_token_id=0)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def _tokenizer(*special, **named):
    core = tokenizers.Tokenizer(tokenizers.models.BPE())
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=400,
        special_tokens=["<pad>", "<s>", "</s>", *special, *named.values()],
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    core.train_from_iterator([WORDS], trainer)
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=core,
        pad_token="<pad>",
        bos_token="<s>",
        eos_token="</s>",
        extra_special_tokens=named,
    )


def _template(placeholder):
    return (
        "<s>{% for message in messages %}{{ message.role }}: {% for part in message.content %}"
        "{{ part.text if part.type == 'text' else '" + placeholder + "' }}{% endfor %}</s>\n{% endfor %}"
        "{% if add_generation_prompt %}assistant:{% endif %}"
    )


def _text(tokenizer, settings, **own):
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "vocab_size": len(tokenizer)}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 16}
    tokens = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "max_position_embeddings": 16384}
    return sizes | heads | tokens | own | settings


def _vision(**own):
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    return sizes | {"image_size": SIDE, "patch_size": 8} | own


def _idefics3(settings, family="Idefics3"):
    tokenizer = _tokenizer("<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>")
    images = getattr(tf, f"{family}ImageProcessorPil")(
        size={"longest_edge": 2 * SIDE}, max_image_size={"longest_edge": SIDE}
    )
    video = {"video_processor": tf.SmolVLMVideoProcessor()} if family == "SmolVLM" else {}
    processor = getattr(tf, f"{family}Processor")(
        images, tokenizer, **video, image_seq_len=4, chat_template=_template("<image>")
    )
    text = _text(tokenizer, settings, model_type="llama")
    config = getattr(tf, f"{family}Config")(
        text_config=text, vision_config=_vision(), scale_factor=2, image_token_id=3, pad_token_id=0
    )
    return processor, config


def _llava(settings):
    tokenizer = _tokenizer(image_token="<image>")
    processor = tf.LlavaProcessor(
        tf.CLIPImageProcessorPil(size={"shortest_edge": SIDE}, crop_size=SIDE),
        tokenizer,
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=_template("<image>"),
    )
    text = _text(tokenizer, settings, model_type="llama")
    return processor, tf.LlavaConfig(text_config=text, vision_config=_vision(), image_token_index=3)


def _gemma3(settings):
    tokenizer = _tokenizer(image_token="<soft>", boi_token="<boi>", eoi_token="<eoi>")
    images = tf.Gemma3ImageProcessorPil(size={"height": SIDE, "width": SIDE})
    processor = tf.Gemma3Processor(images, tokenizer, _template("<boi>"), image_seq_length=4)
    text = _text(
        tokenizer,
        settings,
        sliding_window=16,
        query_pre_attn_scalar=1,
        layer_types=["sliding_attention", "full_attention"],
    )
    tokens = {"image_token_index": 3, "boi_token_index": 4, "eoi_token_index": 5}
    return processor, tf.Gemma3Config(
        text_config=text, vision_config=_vision(), mm_tokens_per_image=4, **tokens
    )


def _gemma4(settings, family="Gemma4"):
    named = {f"{name}_token": f"<{name}>" for name in ("image", "boi", "eoi", "audio", "boa", "eoa")}
    tokenizer = _tokenizer("<|channel>", "<channel|>", "<|video|>", **named)
    audio, video, config = (
        getattr(tf, family + part) for part in ("AudioFeatureExtractor", "VideoProcessor", "Config")
    )
    patches = {"patch_size": 2, "pooling_kernel_size": 2}
    images = getattr(tf, f"{family}ImageProcessor")(**patches, max_soft_tokens=70)
    processor = getattr(tf, f"{family}Processor")(audio(), images, tokenizer, video(), _template("<image>"))
    own = {"global_head_dim": 16, "sliding_window": 16, "use_bidirectional_attention": "vision"}
    own |= {"layer_types": ["sliding_attention", "full_attention"] * 2, "num_hidden_layers": 4}
    vision = patches | {"mm_embed_dim": 16, "output_proj_dims": 16}
    if family == "Gemma4":
        own |= {
            "hidden_size_per_layer_input": 8,
            "vocab_size_per_layer_input": 400,
            "num_kv_shared_layers": 2,
        }
        vision = _vision(**patches, num_key_value_heads=2, head_dim=8, position_embedding_size=64)
    text = _text(tokenizer, settings, **own)
    return processor, config(text_config=text, vision_config=vision, image_token_id=tokenizer.image_token_id)


def _qwen(settings, family):
    tokenizer = _tokenizer("<|image_pad|>", "<|video_pad|>", "<|vision_start|>", "<|vision_end|>")
    third = family.startswith("Qwen3")
    processor = getattr(tf, "Qwen3VLProcessor" if third else f"{family}Processor")(
        tf.Qwen2VLImageProcessorPil(patch_size=4, size={"shortest_edge": 64, "longest_edge": 4096}),
        tokenizer,
        tf.Qwen3VLVideoProcessor() if third else tf.Qwen2VLVideoProcessor(),
        _template("<|vision_start|><|image_pad|><|vision_end|>"),
    )
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}
    text = _text(tokenizer, {}, rope_parameters=rope | {"partial_rotary_factor": 1.0})
    width = settings.get("hidden_size", text["hidden_size"])
    vision = {"hidden_size": 16, "intermediate_size": 32, "out_hidden_size": width}
    if family == "Qwen2VL":
        vision = {"embed_dim": 16, "hidden_size": width}
    if family == "Qwen2_5_VL":
        vision |= {"window_size": 16}
    if third:
        # With two layers, the second deep feature and a later convolution's state would change no logit.
        text |= {"num_hidden_layers": 3}
    if family.startswith("Qwen3VL"):
        vision |= {"deepstack_visual_indexes": [0, 1]}
    if family.startswith("Qwen3_5"):
        text |= {"layer_types": ["linear_attention", "full_attention", "linear_attention"]}
        text |= {"linear_key_head_dim": 8, "linear_num_key_heads": 2}
        text |= {"linear_value_head_dim": 8, "linear_num_value_heads": 4}
    if family.endswith("Moe"):
        text |= {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
    config = getattr(tf, f"{family}Config")(
        text_config=text | settings,
        vision_config={"depth": 2, "num_heads": 2, "patch_size": 4, **vision},
        image_token_id=3,
        video_token_id=4,
        vision_start_token_id=5,
        vision_end_token_id=6,
    )
    return processor, config


def _internvl(settings):
    tokenizer = _tokenizer(
        context_image_token="<ctx>",
        start_image_token="<img>",
        end_image_token="</img>",
        video_token="<video>",
    )
    images = tf.GotOcr2ImageProcessorPil(size={"height": SIDE, "width": SIDE})
    processor = tf.InternVLProcessor(images, tokenizer, tf.InternVLVideoProcessor(), 4, _template("<ctx>"))
    text = _text(tokenizer, settings, model_type="qwen2")
    return processor, tf.InternVLConfig(text_config=text, vision_config=_vision(), image_token_id=3)


_ARCHITECTURES = {
    "gemma3": _gemma3,
    "gemma4": _gemma4,
    "gemma4_unified": lambda settings: _gemma4(settings, "Gemma4Unified"),
    "idefics3": _idefics3,
    "internvl": _internvl,
    "llava": _llava,
    "qwen2_5_vl": lambda settings: _qwen(settings, "Qwen2_5_VL"),
    "qwen2_vl": lambda settings: _qwen(settings, "Qwen2VL"),
    "qwen3_5": lambda settings: _qwen(settings, "Qwen3_5"),
    "qwen3_5_moe": lambda settings: _qwen(settings, "Qwen3_5Moe"),
    "qwen3_vl": lambda settings: _qwen(settings, "Qwen3VL"),
    "qwen3_vl_moe": lambda settings: _qwen(settings, "Qwen3VLMoe"),
    "smolvlm": lambda settings: _idefics3(settings, "SmolVLM"),
}
