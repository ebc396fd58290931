"""A job for test_trainers.py: `trainers_job.py FOLDER [SCENARIO...]`.

Each scenario trains a tiny model. Every rank saves the batches that its model saw in each.
"""

import json
import logging
import os
import sys
import warnings
from functools import partial
from pathlib import Path

import lightning
import numpy as np
import torch
import transformers
from accelerate import Accelerator
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.utils.data import DataLoader

import feedline.dataset as ds
from feedline.dataset.trainers import exchange

ROWS, BATCH, STEPS, EPOCHS = 24, 8, 3, 3
seen = []


def rows():
    return ds.NumpySlicesDataset({"x": np.arange(ROWS)})


def sized():
    return rows().batch(BATCH)


def unsized():
    return rows().filter(lambda x: True).batch(BATCH)


def in_lanes():
    return rows().filter(lambda x: True).repeat().batch(BATCH).distribute(lanes=4).take(STEPS)


def watch(run, *arguments, **options):
    """The batches that the model sees in a run, or the message with which that is refused."""
    seen.clear()
    try:
        run(*arguments, **options)
    except (TypeError, ValueError) as error:
        return str(error)
    return seen.copy()


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))

    def forward(self, x):
        if self.training:
            seen.append(x.tolist())
        return {"loss": (self.weight * x).mean()}


class LightningModel(Model, lightning.LightningModule):
    def training_step(self, batch, _):
        return self(*batch)

    def validation_step(self, batch, _):
        pass

    def predict_step(self, batch, _):
        seen.append(batch[0].tolist())

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


class OnSecondLoader(LightningModel):
    def training_step(self, batches, _):
        return self(*batches[1])


def lightning_trainer(*callbacks, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    options |= {"callbacks": list(callbacks), "enable_checkpointing": bool(callbacks)}
    return lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", **quiet, **options)


def under_lightning(folder, build, every=1, validates=False, **options):
    def fit(checkpoint=None, *callbacks):
        validation = sized().to_loader() if validates else None
        trainer = lightning_trainer(*callbacks, **(options or {"max_epochs": EPOCHS}))
        trainer.fit(LightningModel(), build().to_loader(), validation, ckpt_path=checkpoint)

    saving = ModelCheckpoint(folder, "{step}", save_top_k=-1, every_n_train_steps=every)
    steps = (1, 3, 5) if every else (3, 6)
    found = {"0": watch(fit, None, saving)}
    return found | {step: watch(fit, folder / f"step={step}.ckpt") for step in steps}


def extended_under_lightning(folder, build):
    """Runs that stop at `max_steps`, each of which is then given more."""

    def fit(steps, step=None):
        trainer, checkpoint = lightning_trainer(max_steps=steps), folder / f"{step}.ckpt"
        trainer.fit(LightningModel(), build().to_loader(), ckpt_path=checkpoint if step else None)
        trainer.save_checkpoint(folder / f"{steps}.ckpt")

    fit(2)
    fit(4, 2)
    return {step: watch(fit, STEPS * EPOCHS, step) for step in (0, 2, 4)}


def other_uses_of_lightning(folder):
    def fit(data):
        lightning_trainer(max_epochs=2).fit(LightningModel(), DataLoader(data.to_torch(), None))

    def fabric_epochs(loader):
        fabric = lightning.Fabric(accelerator="cpu", devices=2, strategy="ddp")
        fabric.launch()
        loader = fabric.setup_dataloaders(loader)
        seen.extend(x.tolist() for _ in range(EPOCHS) for (x,) in loader)

    def fit_cycling():
        """The second loader has just begun another pass when each epoch ends."""
        loaders = [unsized().repeat().take(STEPS + 1).to_loader(), sized().to_loader()]
        lightning_trainer(max_epochs=2).fit(OnSecondLoader(), loaders)

    with warnings.catch_warnings(record=True, action="always") as caught:
        fit(sized())
        fit(sized().distribute())
    return {
        "warnings": [str(w.message) for w in caught if "to_loader" in str(w.message)],
        "predicted": watch(lightning_trainer().predict, LightningModel(), sized().to_loader()),
        "fabric": watch(fabric_epochs, sized().to_loader()),
        "cycled": watch(fit_cycling),
        "indivisible": watch(list, rows().batch(3).to_loader()),
    }


def under_accelerate(folder, build, skips=False):
    def train(step=0):
        accelerator, model = Accelerator(cpu=True), Model()
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        model, optimizer, loader = accelerator.prepare(model, optimizer, build().to_loader())
        if step:
            accelerator.load_state(folder / str(step))
        for _ in range(step // STEPS, EPOCHS):
            resumes = skips and step and not seen
            for (x,) in accelerator.skip_first_batches(loader, step % STEPS) if resumes else loader:
                accelerator.backward(model(x)["loss"])
                optimizer.step()
                if not step:
                    accelerator.save_state(folder / str(len(seen)))
        accelerator.wait_for_everyone()

    return {step: watch(train, step) for step in (0, 1, 3, 5)}


def other_uses_of_accelerate(folder):
    def read(loader):
        for batch in accelerator.prepare(loader):
            seen.append(accelerator.gather_for_metrics(batch[0]).tolist())

    accelerator = Accelerator(cpu=True)
    found = {"gathered": watch(read, rows().take(19).batch(BATCH).to_loader())}
    for dispatches in (True, False):
        accelerator.dataloader_config.dispatch_batches = dispatches
        twice = DataLoader(sized().distribute().to_torch(), None)
        found[f"twice, {dispatches}"] = watch(read, twice)
        found[f"once, {dispatches}"] = watch(read, DataLoader(rows().to_torch(), BATCH // 2))
    return found


class Preempted(transformers.TrainerCallback):
    """Saves before and after the steps' updates, as `enable_jit_checkpoint` does after SIGTERM."""

    def __init__(self, trainer):
        self.save = lambda: trainer._save_checkpoint(trainer.model, trial=None)

    def on_step_end(self, args, state, control, **_):
        if state.global_step == 1:
            self.save()

    def on_step_begin(self, args, state, control, **_):
        if state.global_step in (3, 5):
            self.save()


def under_hugging_face(folder, build, way="attach", steps=(1, 3, 5), preempted=False, **options):
    def train(step=0):
        arguments = transformers.TrainingArguments(
            folder,
            use_cpu=True,
            per_device_train_batch_size=BATCH // 2,
            save_strategy="no" if step or preempted else "steps",
            save_steps=1,
            disable_tqdm=True,
            **(options or {"max_steps": STEPS * EPOCHS}),
        )
        trainer, loader = transformers.Trainer(Model(), arguments), build().to_loader(as_dict=True)
        if preempted and not step:
            trainer.add_callback(Preempted(trainer))
        if way == "attach":
            loader.attach(trainer)
        elif way == "override":
            trainer.get_train_dataloader = lambda: loader
        else:
            trainer.train_dataset = loader if way == "loader" else build().to_torch(as_dict=True)
        trainer.train(str(folder / f"checkpoint-{step}") if step else None)
        torch.distributed.barrier()

    per_step = options.get("gradient_accumulation_steps", 1)
    return {step * per_step: watch(train, step) for step in (0, *steps)}


def saving_lanes(folder):
    loader = in_lanes().to_loader()
    batches = iter(loader)
    next(batches)
    found = {"state": loader.state_dict(), "next": next(batches)[0].tolist()}
    if torch.distributed.get_rank() == 0:
        exchange.PATIENCE_SECONDS = 0.1
        try:
            loader.state_dict()
        except RuntimeError as error:
            found["alone"] = str(error)
    return found


# This pipeline is written before the job has started, as Lightning's users do.
rank = os.environ.pop("RANK", None), os.environ.pop("WORLD_SIZE", None)
early = sized().distribute()
if all(rank):
    os.environ["RANK"], os.environ["WORLD_SIZE"] = rank

EXACT = {
    "lightning": partial(under_lightning, build=sized),
    "lightning, distributed early": partial(under_lightning, build=lambda: early),
    "lightning, unsized": partial(under_lightning, build=unsized),
    "lightning, by epochs": partial(under_lightning, build=sized, every=None),
    "lightning, by epochs, unsized": partial(under_lightning, build=unsized, every=None),
    "lightning, by epochs, validated": partial(
        under_lightning, build=unsized, every=None, validates=True
    ),
    "lightning, max_steps": partial(under_lightning, build=sized, every=None, max_steps=9),
    "lightning, max_steps, validated": partial(
        under_lightning, build=sized, every=None, validates=True, max_steps=9
    ),
    "lightning, max_steps, unsized": partial(
        under_lightning, build=unsized, every=None, max_steps=9
    ),
    "lightning, reloaded": partial(
        under_lightning, build=unsized, max_epochs=EPOCHS, reload_dataloaders_every_n_epochs=1
    ),
    "lightning, extended": partial(extended_under_lightning, build=sized),
    "lightning, extended, endless": partial(
        extended_under_lightning, build=lambda: rows().repeat().batch(BATCH)
    ),
    "lightning, lanes": partial(under_lightning, build=in_lanes),
    "accelerate, lanes": partial(under_accelerate, build=in_lanes),
    "hugging face, lanes": partial(under_hugging_face, build=in_lanes),
    "accelerate": partial(under_accelerate, build=lambda: sized().distribute()),
    "accelerate, unsized": partial(under_accelerate, build=unsized),
    "accelerate, skipping": partial(under_accelerate, build=sized, skips=True),
    "hugging face": partial(under_hugging_face, build=sized, num_train_epochs=EPOCHS),
    "hugging face, unsized": partial(under_hugging_face, build=unsized),
    "hugging face, preempted": partial(under_hugging_face, build=unsized, preempted=True),
    "hugging face, accumulating": partial(
        under_hugging_face, build=sized, steps=(1,), gradient_accumulation_steps=2,
        num_train_epochs=EPOCHS,
    ),
    "hugging face, overridden": partial(under_hugging_face, build=sized, way="override"),
    "hugging face, dataset": partial(under_hugging_face, build=rows, way="dataset"),
}  # fmt: skip
OTHERS = {
    "more lightning": other_uses_of_lightning,
    "more accelerate": other_uses_of_accelerate,
    "unsized, overridden": partial(under_hugging_face, build=unsized, way="override"),
    "unsized dataset": partial(
        under_hugging_face, build=lambda: unsized().unbatch(), way="dataset"
    ),
    "loader as dataset": partial(under_hugging_face, build=sized, way="loader", steps=()),
    "saving lanes": saving_lanes,
}


def main(folder, *names):
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    scenarios = EXACT | OTHERS
    torch.distributed.init_process_group("gloo")
    found = {name: scenarios[name](Path(folder, name)) for name in names or scenarios}
    Path(folder, f"rank-{torch.distributed.get_rank()}.json").write_text(json.dumps(found))
    torch.distributed.barrier()


if __name__ == "__main__":
    main(*sys.argv[1:])
