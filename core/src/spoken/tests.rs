use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use super::*;

/// A Wednesday.
fn now() -> Now {
    Now::parse("[Now: Wednesday 2030-06-12 10:20, UTC+02:00, Europe/Berlin]\n").unwrap()
}

fn clock(minute: i32) -> String {
    format!("{:02}:{:02}", minute / 60, minute % 60)
}

/// Each line is a text, and then what `show` makes of its mentions that are not weak.
fn check(lines: &str, show: impl Fn(Meaning) -> Option<String>) {
    let mut wrong = Vec::new();
    for (text, expected) in lines.lines().filter_map(|line| line.trim().split_once(" =>")) {
        let mentions = Text::read(text, Some(&now())).mentions;
        let found: Vec<_> = mentions.iter().filter(|it| !it.is_weak).filter_map(|it| show(it.meaning)).collect();
        if found.join(" ") != expected.trim() {
            wrong.push(format!("{text}: {found:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn numbers_are_read_in_digits_and_in_words() {
    let lines = "set it to twenty five => 25
        pay two hundred and five dollars and fifty cents => 205.5
        a thousand two hundred of them => 1200
        between twenty and five => 20 5
        three point one four is the number => 3.14
        it is -3 outside, not minus seven => -3 -7
        pay 1,200.50 for order CW-40917 => 1200.5
        Zahl bitte 1.200,50 und 2.000 Euro => 1200.5 2000
        Lautstärke auf zweihundertfünfundvierzig => 245
        paga sesenta y dos euros con treinta y cinco céntimos => 62.35
        al veinticinco por ciento => 25
        mil novecientos ochenta y cuatro => 1984
        monte à quatre-vingt-dix-neuf pour cent => 99
        mets soixante et onze puis vingt et un => 71 21
        turn it up by two =>
        prends une pomme =>";
    check(lines, |meaning| if let Meaning::Number(value) = meaning { Some(value.to_string()) } else { None });
}

#[test]
fn lengths_of_time_are_read() {
    let lines = "for an hour and a half => 90
        half an hour => 30
        a quarter of an hour => 15
        two and a half hours => 150
        a 25-minute timer => 25
        for 1 hour and 20 minutes => 80
        auf eine Viertelstunde => 15
        für anderthalb Stunden => 90
        eine halbe Stunde => 30
        de hora y media => 90
        de media hora => 30
        trois quarts d'heure => 45
        un minuteur de 1h30 => 90";
    check(lines, |it| if let Meaning::Duration(seconds) = it { Some((seconds / 60.0).to_string()) } else { None });
}

#[test]
fn times_are_read() {
    let lines = "at 06:45 => 06:45
        at 7 => 07:00|19:00
        for 7pm => 19:00
        at 12 a.m. => 00:00
        six forty-five in the evening => 18:45
        at seven oh five am => 07:05
        half past seven in the evening => 19:30
        quarter to six in the morning => 05:45
        ten to twelve pm => 11:50
        tomorrow morning at 8.30 => 08:30
        at noon => 12:00
        in 90 minutes => 11:50
        from 9am to 5pm => 09:00 17:00
        um halb zehn vormittags => 09:30
        um fünf vor halb acht abends => 19:25
        um viertel nach drei => 03:15|15:15
        um 20 Uhr 15 => 20:15
        a las seis y cuarto de la tarde => 18:15
        a la una menos diez de la tarde => 12:50
        à cinq heures moins le quart de l'après-midi => 16:45
        demain à 20h30 => 20:30
        à midi et demi => 12:30
        dans deux heures => 12:20
        a table for 4 =>";
    check(lines, |meaning| match meaning {
        Meaning::Time { minute, other } => {
            Some(clock(minute) + &other.map_or_else(String::new, |it| format!("|{}", clock(it))))
        }
        _ => None,
    });
}

#[test]
fn dates_are_read() {
    let lines = "on 14 March 2033 => 2033-03-14
        for the twenty-first of November => 2030-11-21
        on May 3rd, 2033 => 2033-05-03
        on March 3 => 2031-03-03
        on 2033-02-30 =>
        on 25/12/2033 => 2033-12-25
        on 03/04/2033 => ?
        the day after tomorrow => 2030-06-14
        on Wednesday => 2030-06-19
        this coming Saturday => 2030-06-15
        on Friday next week => 2030-06-21
        last Monday => 2030-06-10
        on Friday 12 July => 2030-07-12
        in two weeks => 2030-06-26
        a week from Friday => 2030-06-21
        in a month => 2030-07-12
        three days ago => 2030-06-09
        am 3. Juni 2033 => 2033-06-03
        am einundzwanzigsten Juni => 2030-06-21
        am 24.12. bitte => 2030-12-24
        Guten Morgen, übermorgen bitte => 2030-06-14
        in drei Tagen => 2030-06-15
        mañana por la mañana => 2030-06-13
        pasado mañana => 2030-06-14
        el 12 de mayo de 2033 => 2033-05-12
        dentro de dos semanas => 2030-06-26
        le 1er août => 2030-08-01
        lundi prochain => 2030-06-17
        il y a deux jours => 2030-06-10";
    check(lines, |meaning| match meaning {
        Meaning::Date { date, .. } => Some(date.to_string()),
        Meaning::SomeDay => Some("?".into()),
        _ => None,
    });
    assert_eq!(Text::read("tomorrow", None).mentions[0].meaning, Meaning::SomeDay);
}

#[test]
fn the_calendar_counts_every_day() {
    let (first, mut day) = (Date::new(1899, 12, 31).unwrap(), [1899, 12, 31]);
    for date in (1..75_000).filter_map(|days| first.plus(days)) {
        let [year, month, of_month] = day;
        let following = [[year, month, of_month + 1], [year, month + 1, 1], [year + 1, 1, 1]];
        day = following.into_iter().find(|[year, month, day]| Date::new(*year, *month, *day).is_some()).unwrap();
        assert_eq!(date.parts(), day);
    }
    assert_eq!((Date::new(1900, 2, 29), Date::new(2000, 2, 29).map(Date::weekday)), (None, Some(1)));
    assert_eq!(Date::new(2032, 1, 31).unwrap().plus_months(1), Date::new(2032, 2, 29));
}

#[test]
fn clauses_have_moods() {
    let lines = "Set an alarm for 7 and text Ann: I am not coming => Request Request
        Could you find my key, then ring Dr. Lee? => Lookup Request
        Don't ring at six and at seven => Prohibition Prohibition
        Don't forget to feed the cat => Request
        Turn on Do Not Disturb => Request
        Text \"no, don't come\" to Ann => Request
        We had a table there and loved it => Remark Remark
        How do I set an alarm? => Musing
        What is on today => Question
        Okay, thanks! => Remark
        Mach das Licht bitte nicht aus => Prohibition
        Schreib Anna, dass ich nicht komme => Request
        Gestern war es kalt => Remark
        No abras la puerta => Prohibition
        No olvides comprar pan => Request
        ¿Qué tiempo hace? => Question
        N'envoie pas ce message => Prohibition
        Tu peux allumer la lampe ? => Request
        J'ai déjà payé la facture => Remark
        明日の七時に起こして => Request";
    for (text, expected) in lines.lines().filter_map(|line| line.trim().split_once(" => ")) {
        let moods: Vec<_> =
            Text::read(text, None).clauses().iter().map(|clause| format!("{:?}", clause.mood)).collect();
        assert_eq!(moods.join(" "), expected, "{text}");
    }
}

#[test]
fn a_text_to_hand_over_is_found_with_or_without_a_mark() {
    let cases = [
        ("Let Ann know I'm at the gym", "I'm at the gym", "message"),
        ("Could you let my sister know that it snows", "it snows", "message"),
        ("tell max dinner is ready", "dinner is ready", "message"),
        ("Tell Mary Jo I think that it works", "I think that it works", "message"),
        ("Tell Sam you can borrow my torch", "you can borrow my torch", "message"),
        ("Sag Anna, dass ich später komme", "ich später komme", "message"),
        ("Dile a Ana que llego tarde", "llego tarde", "message"),
        ("Email Omar the car is here", "the car is here", "email"),
        ("Text Ann the message \"dinner is ready\"", "dinner is ready", "text"),
        ("Tell a story that ends well", "ends well", ""),
        ("Text Ann my locker code", "", ""),
        ("Let Ann know my address", "", ""),
        ("Tell Ann what the code is", "", ""),
        ("Email Ann the report I have written", "", ""),
        ("Let Ann think it is done", "", ""),
        ("Tell me it is Friday", "", ""),
    ];
    for (words, content, missive) in cases {
        let text = Text::read(words, None);
        let found = text.content(0..text.words.len()).map_or("", |content| text.written(content));
        assert_eq!((found, text.missive(0..text.words.len()).unwrap_or("")), (content, missive), "{words}");
    }
}

#[test]
fn any_text_can_be_read() {
    let pieces = "in |minus |million |hundert|und|half |quarter |to |9|999999999999999|.|,|:|-|/|h|é|\u{301}|東|İ|\"|?| |days |years \
        |ago |May |the |and |a |point |from |Friday |at |y |moins |tell |let |know |my |I |is |0|1e999|2033-01-01|\n";
    let (pieces, mut random) = (pieces.split('|').collect::<Vec<_>>(), fastrand::Rng::with_seed(19));
    for _ in 0..5000 {
        let text: String = (0..random.usize(..14)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let read = Text::read(&text, Some(&now()));
        assert!(
            read.mentions.iter().all(|it| it.words.start < it.words.end && it.words.end <= read.words.len()),
            "{text}"
        );
        assert!(read.clauses().iter().all(|clause| !read.without_content(clause.words.clone()).is_empty()), "{text}");
    }
}
