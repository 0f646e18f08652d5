//! What a run says in place of a doubted call, in the user's language.

use alloc::format;
use alloc::string::String;

use super::addresses::Shape;
use super::nature::{Slot, Sort, is_wording};
use crate::spoken::Language;

pub(super) struct Phrases {
    pub(super) forbidden: &'static str,
    pub(super) declined: &'static str,
    /// The model finishes these two.
    pub(super) failed: &'static str,
    pub(super) unknown: &'static str,
    /// `{}` stands for what was looked for.
    pub(super) not_found: &'static str,
    pub(super) found_nothing: &'static str,
    pub(super) lookup_failed: &'static str,
    pub(super) unsure: &'static str,
    day: &'static str,
    time: &'static str,
    day_and_time: &'static str,
    phone: &'static str,
    email: &'static str,
    recipient: &'static str,
    wording: &'static str,
    /// `{}` stands for the argument's name.
    other: &'static str,
}

const ALL: [Phrases; 4] = [
    Phrases {
        forbidden: "All right, I won't.",
        declined: "I have not done that.",
        failed: "Sorry, I couldn't",
        unknown: "I am not sure whether",
        not_found: "Sorry, I couldn't find “{}”.",
        found_nothing: "Sorry, I couldn't find that.",
        lookup_failed: "Sorry, I couldn't look that up.",
        unsure: "I am not sure what you mean. Could you say it another way?",
        day: "When should that be, on what date?",
        time: "When should that be, at what time?",
        day_and_time: "When should that be, on what date and at what time?",
        phone: "Which phone number should I use?",
        email: "Which email address should I use?",
        recipient: "Who is it for?",
        wording: "What should it say?",
        other: "Which {} should I use?",
    },
    Phrases {
        forbidden: "In Ordnung, das mache ich nicht.",
        declined: "Das habe ich nicht getan.",
        failed: "Das hat leider nicht geklappt:",
        unknown: "Ich bin nicht sicher, ob",
        not_found: "Ich konnte „{}“ leider nicht finden.",
        found_nothing: "Das konnte ich leider nicht finden.",
        lookup_failed: "Das konnte ich leider nicht nachsehen.",
        unsure: "Ich bin nicht sicher, was gemeint ist. Geht es mit anderen Worten?",
        day: "Wann soll das sein, an welchem Tag?",
        time: "Wann soll das sein, um wie viel Uhr?",
        day_and_time: "Wann soll das sein, an welchem Tag und um wie viel Uhr?",
        phone: "Welche Telefonnummer soll ich verwenden?",
        email: "An welche E-Mail-Adresse soll das gehen?",
        recipient: "Für wen ist das?",
        wording: "Wie soll der Text lauten?",
        other: "Was soll ich für „{}“ eintragen?",
    },
    Phrases {
        forbidden: "De acuerdo, no lo haré.",
        declined: "No lo he hecho.",
        failed: "Lo siento, no he podido",
        unknown: "No sé con certeza si",
        not_found: "Lo siento, no he podido encontrar «{}».",
        found_nothing: "Lo siento, no he podido encontrarlo.",
        lookup_failed: "Lo siento, no he podido consultarlo.",
        unsure: "No sé bien a qué te refieres. ¿Puedes decirlo de otra forma?",
        day: "¿Para cuándo? ¿Qué día?",
        time: "¿Para cuándo? ¿A qué hora?",
        day_and_time: "¿Para cuándo? ¿Qué día y a qué hora?",
        phone: "¿Qué número de teléfono uso?",
        email: "¿A qué dirección de correo lo envío?",
        recipient: "¿Para quién es?",
        wording: "¿Qué debe decir el texto?",
        other: "¿Qué pongo en «{}»?",
    },
    Phrases {
        forbidden: "D'accord, je ne le ferai pas.",
        declined: "Je ne l'ai pas fait.",
        failed: "Désolé, je n'ai pas pu",
        unknown: "Je ne sais pas avec certitude si",
        not_found: "Désolé, je n'ai pas pu trouver « {} ».",
        found_nothing: "Désolé, je n'ai pas pu le trouver.",
        lookup_failed: "Désolé, je n'ai pas pu le consulter.",
        unsure: "Je ne suis pas sûr de comprendre. Pouvez-vous le dire autrement ?",
        day: "Pour quand ? Quel jour ?",
        time: "Pour quand ? À quelle heure ?",
        day_and_time: "Pour quand ? Quel jour, et à quelle heure ?",
        phone: "Quel numéro de téléphone dois-je utiliser ?",
        email: "À quelle adresse e-mail dois-je l'envoyer ?",
        recipient: "C'est pour qui ?",
        wording: "Que doit dire le texte ?",
        other: "Que dois-je mettre pour « {} » ?",
    },
];

impl Phrases {
    pub(super) fn of(language: Language) -> &'static Self {
        &ALL[language as usize]
    }

    /// It ends in a question mark, by which the reply is known for one.
    pub(super) fn question(&self, slot: &Slot) -> String {
        match slot.sort {
            Sort::Date => self.day.into(),
            Sort::Time => self.time.into(),
            Sort::DateTime => self.day_and_time.into(),
            Sort::Address(Shape::Phone) => self.phone.into(),
            Sort::Address(Shape::Email) => self.email.into(),
            Sort::Recipient => self.recipient.into(),
            Sort::Address(Shape::Code) if slot.key == "to" => self.recipient.into(),
            Sort::Text if is_wording(&slot.key) => self.wording.into(),
            _ => fill(self.other, &slot.name),
        }
    }
}

pub(super) fn fill(phrase: &str, words: &str) -> String {
    let (before, after) = phrase.split_once("{}").unwrap_or((phrase, ""));
    format!("{before}{words}{after}")
}
