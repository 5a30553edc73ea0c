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
        for weights in model.parameters():
            # The usual small weights give one reply to everything, which would hide a mix-up.
            if weights.ndim > 1:
                weights.normal_(0, 0.25)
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


def _gemma4(settings):
    named = {f"{name}_token": f"<{name}>" for name in ("image", "boi", "eoi", "audio", "boa", "eoa")}
    tokenizer = _tokenizer("<|channel>", "<channel|>", "<|video|>", **named)
    images = tf.Gemma4ImageProcessor(patch_size=2, pooling_kernel_size=2, max_soft_tokens=70)
    others = tokenizer, tf.Gemma4VideoProcessor(), _template("<image>")
    processor = tf.Gemma4Processor(tf.Gemma4AudioFeatureExtractor(), images, *others)
    own = {"global_head_dim": 16, "hidden_size_per_layer_input": 0, "sliding_window": 16}
    text = _text(tokenizer, settings, layer_types=["sliding_attention", "full_attention"], **own)
    vision = _vision(patch_size=2, pooling_kernel_size=2, num_key_value_heads=2, head_dim=8)
    return processor, tf.Gemma4Config(
        text_config=text, vision_config=vision, image_token_id=tokenizer.image_token_id
    )


def _qwen(settings, family):
    tokenizer = _tokenizer("<|image_pad|>", "<|video_pad|>", "<|vision_start|>", "<|vision_end|>")
    processor = getattr(tf, f"{family}Processor")(
        tf.Qwen2VLImageProcessorPil(patch_size=4, size={"shortest_edge": 64, "longest_edge": 4096}),
        tokenizer,
        tf.Qwen2VLVideoProcessor(),
        _template("<|vision_start|><|image_pad|><|vision_end|>"),
    )
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}
    own = {"embed_dim": 16, "hidden_size": 32}
    if family == "Qwen2_5_VL":
        own = {"hidden_size": 16, "intermediate_size": 32, "out_hidden_size": 32, "window_size": 16}
    config = getattr(tf, f"{family}Config")(
        text_config=_text(tokenizer, settings, rope_parameters=rope),
        vision_config={"depth": 2, "num_heads": 2, "patch_size": 4, **own},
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
    "idefics3": _idefics3,
    "internvl": _internvl,
    "llava": _llava,
    "qwen2_5_vl": lambda settings: _qwen(settings, "Qwen2_5_VL"),
    "qwen2_vl": lambda settings: _qwen(settings, "Qwen2VL"),
    "smolvlm": lambda settings: _idefics3(settings, "SmolVLM"),
}
