"""The real diffusers path, on tiny Stable Diffusion and Qwen-Image pipelines with random weights."""

import json
import string

import numpy as np
import PIL.Image
import pytest
from cf_helpers import QUESTIONS, lines, small_suite, values
from tiny_vlm import save_tiny_vlm

import dolab
from dolab.datasets.suites.groups import Group, Prompt
from dolab.evaluators.backends.generators.images import decode
from dolab.evaluators.backends.generators.loading import load_generator
from dolab.evaluators.backends.generators.options import ImageOptions
from dolab.evaluators.backends.generators.protocol import ImageRequest

ROOM = 22  # letters, which are this tokenizer's tokens


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    diffusers = pytest.importorskip("diffusers")
    import torch
    from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

    torch.manual_seed(0)
    letters = [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
    vocabulary = {token: n for n, token in enumerate(["<|startoftext|>", "<|endoftext|>", *letters])}
    text = CLIPTextConfig(
        vocab_size=len(vocabulary),
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        bos_token_id=0,
        eos_token_id=1,
    )
    small = {"block_out_channels": (8, 8), "layers_per_block": 1, "norm_num_groups": 4}
    made = diffusers.StableDiffusionPipeline(
        vae=diffusers.AutoencoderKL(
            down_block_types=["DownEncoderBlock2D"] * 2, up_block_types=["UpDecoderBlock2D"] * 2, **small
        ),
        text_encoder=CLIPTextModel(text).eval(),
        tokenizer=CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=ROOM + 2),
        unet=diffusers.UNet2DConditionModel(
            sample_size=8,
            down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
            up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
            cross_attention_dim=16,
            attention_head_dim=2,
            **small,
        ),
        scheduler=diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )
    made.folder = tmp_path_factory.mktemp("models") / "tiny-sd"
    made.save_pretrained(made.folder)
    return made


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    """Its tokens are words."""
    diffusers = pytest.importorskip("diffusers")
    import tokenizers
    import transformers

    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "stone": 1, "floats": 2}, "?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    sizes = {"hidden_size": 16, "intermediate_size": 16}
    rope = {"rope_type": "default", "mrope_section": [1, 1, 2], "rope_theta": 1e4}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "num_hidden_layers": 1}
    text = transformers.Qwen2_5_VLConfig(
        text_config=sizes | heads | {"vocab_size": 3, "rope_parameters": rope},
        vision_config=sizes | {"depth": 1, "num_heads": 2, "out_hidden_size": 16},
    )
    made = diffusers.QwenImagePipeline(
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        vae=diffusers.AutoencoderKLQwenImage(
            4,
            4,
            dim_mult=[1, 2],
            num_res_blocks=1,
            temperal_downsample=[False],
            latents_mean=[0] * 4,
            latents_std=[1] * 4,
        ),
        text_encoder=transformers.Qwen2_5_VLForConditionalGeneration(text),
        tokenizer=transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="?"),
        transformer=diffusers.QwenImageTransformer2DModel(
            in_channels=16,
            out_channels=4,
            num_layers=1,
            attention_head_dim=16,
            num_attention_heads=1,
            joint_attention_dim=16,
            axes_dims_rope=(8, 4, 4),
        ),
    )
    folder = tmp_path_factory.mktemp("models") / "tiny-qwen"
    made.save_pretrained(folder)
    return f"diffusers:{folder}"


@pytest.fixture
def suite(tmp_path):
    texts = {"L1": "a stone", "L2": "a" * ROOM + " floats", "L3": "b" * ROOM}
    prompts = {level: Prompt(text, f"A/1_{level.lower()}", QUESTIONS) for level, text in texts.items()}
    return small_suite(tmp_path, [Group("A", "1", "", prompts)])


def test_settings_are_passed_on_and_recorded_and_a_cut_prompt_warns(cli, pipeline, suite, tmp_path):
    import torch

    out, flags = tmp_path / "run", ["--steps", 2, "--guidance", 3, "--size", "32x16", "--seed", 5]
    outcome = cli("cf", "run", suite, "--generator", f"diffusers:{pipeline.folder}", *flags, "-o", out)
    assert outcome.code == 0
    images, settings = lines(out / "images.jsonl"), json.loads((out / "run.json").read_text())
    arguments = {"num_inference_steps": 2, "guidance_scale": 3, "width": 32, "height": 16}
    assert (settings["generator"]["arguments"], settings["seed"]) == (arguments, 5)
    assert settings["generator"]["revision"].startswith("sha256:")
    direct = pipeline("a stone", generator=torch.Generator().manual_seed(images[0]["seed"]), **arguments)
    assert np.array_equal(PIL.Image.open(out / images[0]["path"]), direct.images[0])
    assert [image["cut"] for image in images] == ["", "floats", ""]
    assert "altered law (1): A/1_l2" in outcome.err


@pytest.mark.parametrize(
    ("settings", "cause"), [({"size": 30}, "divisible by 8"), ({"generator_args": {"shift": 3}}, "no shift")]
)
def test_settings_that_the_pipeline_cannot_take_are_refused(pipeline, suite, tmp_path, settings, cause):
    with pytest.raises(dolab.InputError, match=cause):
        dolab.run_suite(suite, f"diffusers:{pipeline.folder}", out=tmp_path / "run", **settings)


@pytest.mark.parametrize(
    ("settings", "ignored"),
    [({"guidance": 4}, "guidance_scale"), ({"generator_args": {"true_cfg_scale": 4}}, "true_cfg_scale")],
)
def test_guidance_that_would_change_nothing_is_refused(qwen, suite, tmp_path, settings, ignored):
    with pytest.raises(dolab.InputError, match=f"would ignore {ignored}.*negative_prompt"):
        dolab.run_suite(suite, qwen, out=tmp_path / "run", **settings)


def test_qwen_image_s_cut_is_flagged_and_its_true_guidance_works(qwen, tmp_path):
    texts = {"L1": "stone " * 400, "L2": "stone " * 600 + "floats ", "L3": "stone"}
    prompts = {level: Prompt(text, f"A/1_{level}", QUESTIONS) for level, text in texts.items()}
    suite, small = small_suite(tmp_path, [Group("A", "1", "", prompts)]), {"steps": 1, "size": 8}
    plain = dolab.run_suite(suite, qwen, out=tmp_path / "plain", guidance=0, **small)
    assert plain.summary["flagged"]["truncated"] == ["A/1_L2"] and "floats" in plain.images[1].drawing.cut
    assert "true_cfg_scale" not in plain.settings["generator_notes"]["arguments"]
    arguments = {"true_cfg_scale": 4, "negative_prompt": "floats " * 40}
    guided = dolab.run_suite(suite, qwen, out=tmp_path / "guided", generator_args=arguments, **small)
    assert guided.images[0].drawing.sha256 != plain.images[0].drawing.sha256


def test_from_the_pipeline_through_an_hf_judge_to_the_five_metrics(pipeline, tmp_path):
    suite = dolab.build_suite("starter", out=tmp_path / "starter.h5")
    judge = f"hf:{save_tiny_vlm(tmp_path / 'judge')}"
    run = dolab.run_suite(
        suite, f"diffusers:{pipeline.folder}", judge, out=tmp_path / "run", limit=1, steps=2
    )
    assert (run.summary["n"], run.summary["complete"]) == (1, True)
    assert (run.settings["judge"]["scoring"], run.settings["judge"]["revision"][:7]) == (
        "likelihood",
        "sha256:",
    )
    scores = [verdict.score for image in run.images for verdict in image.verdicts]
    assert len(set(scores)) == len(scores) and all(0 < score < 1 for score in scores)
    l1, l2, l3 = (image.score for image in run.images)
    gated = {"L2": 0, "L3": 0, "PRR": 0, "RRR": None}
    kept = {"L2": l2, "L3": l3, "PRR": l2 / l1**0.5, "RRR": l3 / l2**0.5}
    assert values(run.summary) == pytest.approx({"L1": l1} | (kept if l1 >= 0.5 else gated))


def test_an_editor_is_given_its_picture_at_the_size_that_it_was_trained_on(pipeline, tmp_path):
    import diffusers

    unet = diffusers.UNet2DConditionModel.from_config(pipeline.unet.config, in_channels=8)
    editor = diffusers.StableDiffusionInstructPix2PixPipeline(
        **pipeline.components | {"unet": unet}, requires_safety_checker=False
    )
    editor.save_pretrained(tmp_path)
    request = ImageRequest("a", "a" * 30, 0, picture=dolab.Picture(lambda: np.zeros((40, 40, 3), "u1"), 20))
    for size, side in [(None, 16), (24, 24)]:
        generator = load_generator(
            f"diffusers:{tmp_path}", ImageOptions(steps=1, size=size), dolab.ModelOptions()
        )
        ((_, reply),) = generator.draw([request])
        assert (decode(reply.data)[0].shape, reply.shrunk) == ((side, side, 3), size is None) and reply.cut
    with pytest.raises(dolab.InputError, match="takes no picture"):
        list(
            load_generator(f"diffusers:{pipeline.folder}", ImageOptions(), dolab.ModelOptions()).draw(
                [request]
            )
        )
